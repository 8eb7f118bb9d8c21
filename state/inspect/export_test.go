package inspect

// Small passes make even the tests' state take several.
func init() { passBytes = 4 << 10 }
