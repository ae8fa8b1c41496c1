package awssim

import "maps"

// An ASG is an Auto Scaling group.
type ASG struct {
	Name string
	// Tags are by key, and Schedules by name.
	Tags      map[string]Tag
	Schedules map[string]Schedule
}

// asg is an ASG with what only the simulator knows.
type asg struct {
	ASG
}

func newASG(name string) *asg {
	return &asg{ASG: ASG{Name: name, Tags: map[string]Tag{}, Schedules: map[string]Schedule{}}}
}

func (s *asg) snapshot() ASG {
	copied := s.ASG
	copied.Tags, copied.Schedules = maps.Clone(s.Tags), maps.Clone(s.Schedules)
	return copied
}
