package segment

import (
	"context"
	"fmt"
	"sync"

	"github.com/tideway/tideway/internal/blob"
)

// An Uploader stores one task's segments behind its back. It holds only a few
// at a time, so slow storage slows the task and never fills its memory.
type Uploader struct {
	ctx     context.Context
	store   blob.Store
	slots   chan struct{}
	spare   sync.Pool
	running sync.WaitGroup
}

// An Upload is a segment on its way to storage.
type Upload struct {
	File
	done chan struct{}
	err  error
}

// NewUploader returns an uploader whose uploads end with ctx.
func NewUploader(ctx context.Context, store blob.Store) *Uploader {
	return &Uploader{ctx: ctx, store: store, slots: make(chan struct{}, 3)}
}

// Start takes b's blocks, and leaves it empty.
func (u *Uploader) Start(name string, b *Builder) *Upload {
	file := b.Finish()
	up := u.start(name, file, func() { u.spare.Put(new(Emptied(file))) })
	if spare, ok := u.spare.Get().(*[]byte); ok {
		b.data = *spare
	}
	return up
}

// StartFile stores a finished segment, which others may go on reading.
func (u *Uploader) StartFile(name string, file []byte) *Upload { return u.start(name, file, func() {}) }

func (u *Uploader) start(name string, file []byte, stored func()) *Upload {
	up := &Upload{File: File{name, int64(len(file))}, done: make(chan struct{})}
	u.slots <- struct{}{}
	u.running.Go(func() {
		if err := blob.Persist(u.ctx, func(ctx context.Context) error { return u.store.Put(ctx, name, file) }); err != nil {
			up.err = fmt.Errorf("store %s: %w", blob.Show(u.store, name), err)
		} else {
			stored()
		}
		<-u.slots
		close(up.done)
	})
	return up
}

// Wait blocks until no upload is running.
func (u *Uploader) Wait() { u.running.Wait() }

// Wait blocks until the segment is durable, or never will be.
func (up *Upload) Wait() error {
	<-up.done
	return up.err
}
