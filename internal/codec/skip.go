package codec

// Skip returns what follows the first MessagePack value of src.
func Skip(src []byte) (rest []byte, err error) { return skip(src, 0) }

func skip(src []byte, depth int) ([]byte, error) {
	items, src, err := skipHead(src)
	if err != nil {
		return nil, err
	}
	if items > 0 && depth > MaxDepth { // one more than a plan allows, for the array of a time with an offset
		return nil, errDepth
	}
	for range items {
		if src, err = skip(src, depth+1); err != nil {
			return nil, err
		}
	}
	return src, nil
}

// skipHead passes all of a value but the items nested in it, and counts those.
func skipHead(src []byte) (items int, rest []byte, err error) {
	if len(src) == 0 {
		return 0, nil, errShort
	}
	var size uint64
	switch c := src[0]; {
	case c < codeFixMap, c >= codeNegative, c == codeNil, c == codeFalse, c == codeTrue:
		size = 1
	case c >= codeFloat32 && c <= codeInt64:
		size = 1 + 1<<(c&3)
	case c >= codeFixExt1 && c <= codeFixExt16:
		size = 2 + 1<<(c-codeFixExt1)
	case c >= codeExt8 && c <= codeExt32:
		size, src, err = readWord(src, 1<<(c-codeExt8))
		size++ // the extension's type
	case arrays.starts(c):
		return arrays.readLen(src)
	case maps.starts(c):
		items, rest, err = maps.readLen(src)
		return 2 * items, rest, err
	case strs.starts(c):
		_, src, err = strs.readBlob(src)
	case bins.starts(c):
		_, src, err = bins.readBlob(src)
	default:
		return 0, nil, unexpected(src, "a value")
	}
	if err != nil || size > uint64(len(src)) {
		return 0, nil, errShort
	}
	return 0, src[size:], nil
}
