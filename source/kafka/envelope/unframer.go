package envelope

import "context"

// NewUnframer returns a function, for one goroutine, that appends the JSON of a key or value in Avro. The registry is as in Config.
func NewUnframer(ctx context.Context, registry func(ctx context.Context, id int) (string, error)) func(dst, data []byte) ([]byte, error) {
	d := &Decoder{ctx: ctx, config: Config{Registry: registry}, registered: map[int]registered{}}
	return func(dst, data []byte) ([]byte, error) {
		dst, _, err := d.unframe(dst, data)
		return dst, err
	}
}
