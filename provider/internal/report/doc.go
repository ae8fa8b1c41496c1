// Package report words what the user is told of a roll, as pure functions of a plan, a stop or a group.
package report
