package bus

// Format is the number of the stored format. Every subject and stream carries it, so
// a process that knows only an older format hears nothing, and is not heard.
const Format = "2"

// SubjectPrefix begins every subject. The rest is built from brood's own ids, never from a user's.
const SubjectPrefix = "brood." + Format + "."

// Changes is the subject on which the scheduler tells what each commit has touched.
const Changes = SubjectPrefix + "changes"

// Deltas is the subject for the text that one tree's models are writing.
func Deltas(rootRunID string) string { return SubjectPrefix + "deltas." + rootRunID }

// Attending is the subject on which one router says which requests it is still answering.
func Attending(routerID string) string { return SubjectPrefix + "attending." + routerID }

// Output is the subject for what one tree's commands are printing.
func Output(rootRunID string) string { return SubjectPrefix + "output." + rootRunID }

// HeartbeatPing is the subject on which every heartbeat service answers a request, to show that it is there.
const HeartbeatPing = SubjectPrefix + "ping.heartbeat"
