package parquet

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

func isStored(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && f.Tag.Get("parquet") != "-"
}

// isRecursive finds the types on which the library would overflow the stack.
func isRecursive(t reflect.Type, outer []reflect.Type) bool {
	if slices.Contains(outer, t) {
		return true
	}
	switch outer = append(outer, t); t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return isRecursive(t.Elem(), outer)
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return isStored(f) && isRecursive(f.Type, outer) })
	default:
		return false
	}
}

// A timeCheck refuses a time that would overflow the library's count of
// nanoseconds. It is nil for a type that holds no time.
type timeCheck func(reflect.Value) error

func (c timeCheck) check(v reflect.Value) error {
	if c == nil || !v.IsValid() {
		return nil
	}
	return c(v)
}

func timeCheckOf(t reflect.Type, tag string) timeCheck {
	switch kind := t.Kind(); {
	case t == timeType:
		zeroIsNull := strings.Contains(tag, ",optional")
		return func(v reflect.Value) error {
			if at, _ := reflect.TypeAssert[time.Time](v); !time.Unix(0, at.UnixNano()).Equal(at) && (!at.IsZero() || !zeroIsNull) {
				return fmt.Errorf("the time %s is outside the years 1678 to 2261; for a time that may be unset, use a pointer", at.Format(time.DateOnly))
			}
			return nil
		}
	case kind == reflect.Struct:
		return fieldsCheck(t)
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
		return nil
	}
	inner := timeCheckOf(t.Elem(), "")
	if inner == nil {
		return nil
	}
	return func(v reflect.Value) error {
		if v.Kind() == reflect.Pointer {
			return inner.check(v.Elem())
		}
		for _, item := range v.Seq2() {
			if err := inner(item); err != nil {
				return err
			}
		}
		return nil
	}
}

func fieldsCheck(t reflect.Type) (all timeCheck) {
	for f := range t.Fields() {
		if !isStored(f) {
			continue
		}
		if this, before := timeCheckOf(f.Type, f.Tag.Get("parquet")), all; this != nil {
			all = func(v reflect.Value) error {
				if err := before.check(v); err != nil {
					return err
				}
				return this(v.Field(f.Index[0]))
			}
		}
	}
	return all
}
