package config

// Learning lets an agent propose lessons, which take effect only once the operator accepts them.
type Learning struct {
	Enabled bool `key:"enabled"`
	// MaxPending is how many of one user's proposals may wait for a decision.
	MaxPending int `key:"maxPending" range:"1,1000"`
	// MaxChars bounds one lesson, and so what it adds to every later call.
	MaxChars int `key:"maxChars" range:"1,100000"`
}

func (l *loader) readLearning(agent *Agent) {
	var file struct {
		Learning Learning `key:"learning"`
	}
	file.Learning = Learning{MaxPending: 10, MaxChars: 4000}
	l.decodeAgent(agent, &file)
	agent.Learning = file.Learning
}
