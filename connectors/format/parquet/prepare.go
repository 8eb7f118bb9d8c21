package parquet

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"time"
)

// A preparer makes the times in an addressable value fit for the library. It refuses
// one that would overflow a count of nanoseconds, and moves a date to the start of
// its day in UTC, as the library would round one before 1970 up.
type preparer struct {
	// run is nil for a type that holds no time.
	run func(reflect.Value) error
	// edits is set if it holds a date. What the value points to is then copied, not changed.
	edits bool
}

func (p preparer) prepare(v reflect.Value) error {
	if p.run == nil || !v.IsValid() {
		return nil
	}
	return p.run(v)
}

var dateTag = regexp.MustCompile(`parquet(-element|-value)?:"[^"]*,date\b`)

// preparerOf takes the type of a field, or of what the field holds.
func preparerOf(t reflect.Type, isDate, zeroIsNull bool) preparer {
	switch t.Kind() {
	case reflect.Struct:
		if t == timeType {
			return timePreparer(isDate, zeroIsNull)
		}
		return fieldsPreparer(t)
	case reflect.Pointer, reflect.Slice, reflect.Map:
		if inner := preparerOf(t.Elem(), isDate, false); inner.run != nil {
			return preparer{inner.prepareHeld, inner.edits}
		}
	}
	return preparer{}
}

func timePreparer(isDate, zeroIsNull bool) preparer {
	return preparer{edits: isDate, run: func(v reflect.Value) error {
		at, _ := reflect.TypeAssert[time.Time](v)
		if !time.Unix(0, at.UnixNano()).Equal(at) && (!at.IsZero() || !zeroIsNull) {
			return fmt.Errorf("the time %s is outside the years 1678 to 2261; for a time that may be unset, use a pointer", at.Format(time.DateOnly))
		}
		if isDate {
			v.Set(reflect.ValueOf(at.Truncate(day * time.Second)))
		}
		return nil
	}}
}

func fieldsPreparer(t reflect.Type) (all preparer) {
	for f := range t.Fields() {
		if !isStored(f) {
			continue
		}
		this, before := preparerOf(f.Type, dateTag.MatchString(string(f.Tag)), strings.Contains(f.Tag.Get("parquet"), ",optional")), all
		if this.run != nil {
			all = preparer{edits: before.edits || this.edits, run: func(v reflect.Value) error {
				if err := before.prepare(v); err != nil {
					return err
				}
				return this.run(v.Field(f.Index[0]))
			}}
		}
	}
	return all
}

// prepareHeld prepares what a pointer, slice or map holds.
func (p preparer) prepareHeld(v reflect.Value) error {
	switch {
	case v.IsNil():
		return nil
	case v.Kind() == reflect.Pointer:
		if p.edits {
			v.Set(copyOf(v.Elem()).Addr())
		}
		return p.run(v.Elem())
	case p.edits && v.Kind() == reflect.Map:
		edited := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, item := range v.Seq2() {
			item = copyOf(item)
			if err := p.run(item); err != nil {
				return err
			}
			edited.SetMapIndex(key, item)
		}
		v.Set(edited)
		return nil
	case p.edits:
		v.Set(reflect.AppendSlice(v.Slice3(0, 0, 0), v))
	}
	for _, item := range v.Seq2() {
		if err := p.run(item); err != nil {
			return err
		}
	}
	return nil
}

func copyOf(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
