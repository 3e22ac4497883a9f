package shell

import "fmt"

// Output keeps the start and the end of what is written to it.
type Output struct {
	Limit int // bytes kept, half of them from each end

	head, tail []byte
	total      int64
}

func (o *Output) Write(p []byte) (int, error) {
	half := o.Limit / 2
	first := min(len(p), half-len(o.head))
	o.head = append(o.head, p[:first]...)
	o.tail = append(o.tail, p[first:]...)
	if len(o.tail) > 2*half {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-half:]...)
	}
	o.total += int64(len(p))
	return len(p), nil
}

// String says how much is left out, if anything is.
func (o *Output) String() string {
	tail := o.tail[max(0, len(o.tail)-o.Limit/2):]
	if dropped := o.total - int64(len(o.head)+len(tail)); dropped > 0 {
		return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", o.head, dropped, tail)
	}
	return string(o.head) + string(tail)
}
