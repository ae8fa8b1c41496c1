package awssim

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// A Schedule is a scheduled action. It is kept, and never carried out.
type Schedule struct {
	// Settings are the parameters that it was given, such as Recurrence and DesiredCapacity.
	Settings map[string]string
	// WrittenAt is the time of the last call that set it.
	WrittenAt time.Time
}

func (c *Cluster) putSchedule(r *request, g *group) (any, error) {
	settings := map[string]string{}
	for _, name := range []string{"StartTime", "EndTime", "Recurrence", "TimeZone", "MinSize", "MaxSize", "DesiredCapacity"} {
		if value := r.FormValue(name); value != "" {
			settings[name] = value
		}
	}
	if start, err := time.Parse(time.RFC3339, settings["StartTime"]); err == nil && start.Before(time.Now()) {
		return nil, invalidQuery("Given start time is in the past")
	}
	g.ASG.Schedules[r.FormValue("ScheduledActionName")] = Schedule{settings, time.Now()}
	return r.answer()
}

func (c *Cluster) describeSchedules(r *request, g *group) (any, error) {
	wanted := r.list("ScheduledActionNames.member.%d")
	var members []xmlText
	for _, name := range slices.Sorted(maps.Keys(g.ASG.Schedules)) {
		if len(wanted) > 0 && !slices.Contains(wanted, name) {
			continue
		}
		arn := fmt.Sprintf("arn:aws:autoscaling:%s:%s:scheduledUpdateGroupAction:lab:autoScalingGroupName/%s:scheduledActionName/%s", r.region, Account, g.ASG.Name, name)
		fields := []xmlText{text("AutoScalingGroupName", g.ASG.Name), text("ScheduledActionName", name), text("ScheduledActionARN", arn)}
		for setting, value := range g.ASG.Schedules[name].Settings {
			fields = append(fields, text(setting, value))
		}
		members = append(members, element("member", fields...))
	}
	return r.answer(element("ScheduledUpdateGroupActions", members...))
}

func (c *Cluster) deleteSchedule(r *request, g *group) (any, error) {
	name := r.FormValue("ScheduledActionName")
	if _, exists := g.ASG.Schedules[name]; !exists {
		return nil, invalidQuery("Scheduled action name not found - %s", name)
	}
	delete(g.ASG.Schedules, name)
	return r.answer()
}
