package parquet

import (
	"fmt"
	"slices"
	"strings"

	pq "github.com/parquet-go/parquet-go"
)

// compatible refuses what the library would read without a word as zeros or as
// other values: a missing column, or one whose type does not fit its field.
func compatible(want, have pq.Node, path string) error {
	want, have = element(want), element(have)
	if want.Leaf() || have.Leaf() {
		if want.Leaf() && have.Leaf() && fits(want.Type(), have.Type()) {
			return nil
		}
		fix := "change the field's type or tag"
		if have.Leaf() && have.Type().Kind() == pq.Int96 {
			fix = "have its writer store timestamps as INT64"
		}
		return fmt.Errorf("column %q is %v, and its field is %v; %s", path, have.Type(), want.Type(), fix)
	}
	var names []string
	for _, f := range have.Fields() {
		names = append(names, f.Name())
	}
	for _, f := range want.Fields() {
		inner := strings.TrimPrefix(path+"."+f.Name(), ".")
		if at := slices.Index(names, f.Name()); at >= 0 {
			if err := compatible(f, have.Fields()[at], inner); err != nil {
				return err
			}
		} else if !f.Optional() {
			return fmt.Errorf(`there is no column %q among %q; name a field's column with a tag such as parquet:"name", or make the field a pointer`, inner, names)
		}
	}
	return nil
}

// element looks through the groups that wrap a list's items or a map's entries,
// whose names vary with the writer.
func element(n pq.Node) pq.Node {
	if kind := n.Type().String(); n.Leaf() || kind != "LIST" && kind != "MAP" || len(n.Fields()) != 1 {
		return n
	}
	if n = n.Fields()[0]; !n.Leaf() && len(n.Fields()) == 1 {
		return element(n.Fields()[0])
	}
	return n
}

// widens lists the types of column that a type of field holds without loss.
var widens = map[string][]string{
	"INT(64,true)":  {"INT64", "INT32", "INT(32,true)", "INT(16,true)", "INT(8,true)", "INT(16,false)", "INT(8,false)"},
	"INT(32,true)":  {"INT32", "INT(16,true)", "INT(8,true)", "INT(16,false)", "INT(8,false)"},
	"INT(64,false)": {"INT(16,false)", "INT(8,false)"},
	"DOUBLE":        {"FLOAT"},
	"STRING":        {"BYTE_ARRAY", "ENUM", "JSON"},
	"BYTE_ARRAY":    {"STRING", "ENUM", "JSON", "BSON"},
}

func fits(field, column pq.Type) bool {
	want, have := field.String(), column.String()
	if strings.HasPrefix(want, "TIMESTAMP") {
		return strings.HasPrefix(have, "TIMESTAMP") || have == "DATE"
	}
	return want == have || slices.Contains(widens[want], have)
}
