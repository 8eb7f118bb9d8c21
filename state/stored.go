package state

import "github.com/tinylib/msgp/msgp"

// ChunkOwner reads the stored key of a field's chunk: the encoded key whose state
// has the field, and the chunk's number.
func ChunkOwner(stored []byte) (owner []byte, n int, err error) {
	var k chunkKey
	_, err = own[chunkKey]().Codec.Decode(stored, &k)
	return []byte(k.Owner), k.N, err
}

// StoredRecords calls f with the time, and the encoded key and value, of each record in
// a block of an archive.
func StoredRecords(block []byte, f func(at int64, key, value []byte)) error {
	for len(block) > 0 {
		var value []byte
		at, _, key, err := cutTimes(block)
		if err == nil {
			value, err = msgp.Skip(key)
		}
		if err == nil {
			block, err = msgp.Skip(value)
		}
		if err != nil {
			return err
		}
		f(at, key[:len(key)-len(value)], value[:len(value)-len(block)])
	}
	return nil
}

// StoredTimers reads a value of a table of timers: a key's timers in order, and its
// expiry or nil.
func StoredTimers(stored []byte) (timers []int64, expiry *int64, err error) {
	var a alarms
	if _, err := own[alarms]().Codec.Decode(stored, &a); err != nil {
		return nil, nil, err
	}
	if a.First != never {
		timers = append([]int64{a.First}, a.Later...)
	}
	if a.Expiry != never {
		expiry = &a.Expiry
	}
	return timers, expiry, nil
}
