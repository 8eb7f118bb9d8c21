// Package stream is how a Tideway job is written: as a typed graph of steps, from
// [Read] to [Write], built inside [Main] or [Run].
//
//	stream.Main("pageviews", func(job *stream.Job) {
//		views := stream.Read(job, "views", source, stream.EventTime(func(v View) time.Time { return v.At }))
//		byPage := stream.KeyBy(views, func(v View) string { return v.Page })
//		counts := stream.Aggregate(byPage, "count", stream.Tumbling(time.Minute), stream.Count[View]())
//		stream.Write(counts, "counts", sink)
//	})
//
// Building opens nothing, and reports all of a graph's mistakes at once. It runs in
// every process of a job, and must build the same graph each time.
//
// Sources, sinks and steps with state have a name, by which their state is found
// after a restart or an upgrade. A stream may be read by any number of steps.
//
// A process's tasks share the job's functions, so these must not write to what
// they capture. An error from one, or a panic in one that has no state, makes a
// dead letter of the record. A function that takes a context does I/O, and its
// error is retried; see [Reject] and [Fatal].
package stream
