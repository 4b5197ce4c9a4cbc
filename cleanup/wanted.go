package cleanup

// mostMissing is how many of a pool's missing backends are listed one by one.
// Without a bound, a large cluster whose CCM is down would take memory for every
// pair of a Node and a pool.
const mostMissing = 150

// Want takes all the backends that one pool should have, once Backends is
// complete. It adds to Wanted those that are there and the first of those that
// are missing, and counts the rest in Omitted.
func (b *Balancer) Want(backends []Backend) {
	present := make(map[string]bool, len(b.Backends))
	for _, backend := range b.Backends {
		present[backend.Key()] = true
	}
	missing := 0
	for _, backend := range backends {
		switch {
		case present[backend.Key()]:
			b.Wanted = append(b.Wanted, backend)
		case missing < mostMissing:
			missing++
			b.Wanted = append(b.Wanted, backend)
		case b.Omitted == nil:
			b.Omitted = map[string]int{backend.Pool: 1}
		default:
			b.Omitted[backend.Pool]++
		}
	}
}
