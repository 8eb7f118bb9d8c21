package parquet

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"
	"time"

	pq "github.com/parquet-go/parquet-go"
	meta "github.com/parquet-go/parquet-go/format"

	"github.com/tideway/tideway/internal/codec"
	"github.com/tideway/tideway/stream/driver"
)

// The library converts every timestamp through an int64 of nanoseconds, which wraps
// around outside the years 1678 to 2261. So files are read with a schema whose
// timestamps have types that convert without that.

const day = 24 * 60 * 60 // seconds

var timeType = reflect.TypeFor[time.Time]()

// A retyped is a field with another type, or with such fields in it.
type retyped struct {
	pq.Field
	typ    pq.Type
	fields []pq.Field
}

func (r *retyped) Type() pq.Type      { return r.typ }
func (r *retyped) Fields() []pq.Field { return r.fields }

type retypedRoot struct {
	pq.Node
	fields []pq.Field
}

func (r *retypedRoot) Fields() []pq.Field { return r.fields }

// forReading returns a schema for one goroutine to read one file with.
func forReading(s *pq.Schema) *pq.Schema {
	return pq.NewSchema(s.Name(), &retypedRoot{s, retype(s, false)})
}

func retype(group pq.Node, inMap bool) (fields []pq.Field) {
	inMap = inMap || group.Type().String() == "MAP"
	for _, f := range group.Fields() {
		r := &retyped{Field: f, typ: f.Type()}
		switch {
		case !f.Leaf():
			r.fields = retype(f, inMap)
		case !strings.HasPrefix(r.typ.String(), "TIMESTAMP"):
		case inMap: // The library fills maps by a schema of its own.
			r.typ = count{r.typ, f.Name()}
		default:
			r.typ = &instant{Type: pq.ByteArrayType, count: count{r.typ, f.Name()}}
		}
		fields = append(fields, r)
	}
	return fields
}

// perSecond takes a type of timestamp, or of date, for which it returns 0.
func perSecond(t pq.Type) int64 {
	stamp, ok := t.LogicalType().Value.(*meta.TimestampType)
	if !ok {
		return 0
	}
	switch stamp.Unit.Value.(type) {
	case *meta.MilliSeconds:
		return 1e3
	case *meta.MicroSeconds:
		return 1e6
	}
	return 1e9
}

// timeOf reads a value of a column of timestamps or dates.
func timeOf(v pq.Value, perSecond int64) time.Time {
	if perSecond == 0 {
		return time.Unix(int64(v.Int32())*day, 0).UTC()
	}
	return time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*(1e9/perSecond)).UTC()
}

// inPlace returns v with the column and the levels of another value.
func inPlace(of, v pq.Value) pq.Value {
	return v.Level(of.RepetitionLevel(), of.DefinitionLevel(), of.Column())
}

// An instant carries a time to its field as seconds and nanoseconds.
type instant struct {
	pq.Type
	// count is for a field that is no time.Time.
	count count
	// perSecond is that of the file's column, and spare the memory for the next values.
	perSecond int64
	spare     []byte
}

func (i *instant) ConvertValue(v pq.Value, column pq.Type) (pq.Value, error) {
	if v.IsNull() {
		return v, nil
	} else if len(i.spare) == 0 {
		i.perSecond, i.spare = perSecond(column), make([]byte, 12*256)
	}
	t, both := timeOf(v, i.perSecond), i.spare[:12]
	i.spare = i.spare[12:]
	binary.LittleEndian.PutUint64(both, uint64(t.Unix()))
	binary.LittleEndian.PutUint32(both[8:], uint32(t.Nanosecond()))
	return inPlace(v, pq.ByteArrayValue(both)), nil
}

func (i *instant) AssignValue(dst reflect.Value, v pq.Value) error {
	both := v.ByteArray()
	if len(both) == 0 {
		dst.SetZero()
		return nil
	} else if dst.Kind() == reflect.Pointer {
		dst.Set(reflect.New(dst.Type().Elem()))
		dst = dst.Elem()
	}
	t := time.Unix(int64(binary.LittleEndian.Uint64(both)), int64(binary.LittleEndian.Uint32(both[8:]))).UTC()
	if dst.Type() == timeType {
		*codec.Pointer[time.Time](dst) = t
		return nil
	}
	units, err := i.count.of(t)
	if err != nil {
		return err
	}
	return i.count.AssignValue(dst, units)
}

// A count carries a time as an int64 of its own unit, or refuses it.
type count struct {
	pq.Type
	name string
}

func (c count) ConvertValue(v pq.Value, column pq.Type) (pq.Value, error) {
	if v.IsNull() {
		return v, nil
	}
	units, err := c.of(timeOf(v, perSecond(column)))
	return inPlace(v, units), err
}

func (c count) of(t time.Time) (pq.Value, error) {
	n := perSecond(c.Type)
	units := pq.Int64Value(t.Unix()*n + int64(t.Nanosecond())/(1e9/n))
	if timeOf(units, n).Unix() != t.Unix() {
		return units, driver.Fatal(fmt.Errorf("column %q has the time %s, which does not fit an int64 of %v; give its field a coarser unit",
			c.name, t.Format(time.DateOnly), time.Second/time.Duration(n)))
	}
	return units, nil
}
