// Package lease is the holder's side of the protocol by which the scheduler hands out work.
// A holder is a worker, which takes turns, or an announcer, which takes deliveries.
// docs/architecture.md has the protocol as a diagram.
//
// A lease is one holder's right to one attempt at a run or a delivery. The scheduler gives it
// in a commit and then sends orders, so there is nothing to claim or to acknowledge. Any
// message may be lost, repeated or late, and either side may die or be paused. Five rules keep
// work from being lost, or done by two holders at once:
//
//  1. A renewal tells the whole truth. Twice a second a holder sends the room that it has, every
//     lease that it holds, and the serial of the latest orders that it has read. The scheduler
//     gives it work only within that room.
//
//  2. Orders are read in the order of their serials, and older ones are ignored. So a lease that
//     was given up to a renewal's serial, and that the renewal does not list, will never be
//     worked on, and the scheduler takes it back at once. That is how lost orders are made good,
//     and how a holder declines work. Orders to drop or to wake are sent until they take effect.
//
//  3. Leases lapse before they expire. The scheduler takes back all of a holder's leases after ten
//     of its own ticks without a renewal, which is five seconds or more. A holder that has had
//     no renewal confirmed for four stops its work by itself. It may still report what it has
//     finished, since the scheduler takes a report only under a lease that is still in force.
//
//  4. After a lapse, old orders are not trusted. They may have waited in the stream while their
//     leases went to others. Orders name the last renewal that the scheduler had read, and give
//     no work unless that was sent after the lapse.
//
//  5. A draining holder states no room and takes no work, but finishes what it has begun.
//
// State has these rules, and no I/O or clock of its own. Hold runs a State over NATS.
package lease
