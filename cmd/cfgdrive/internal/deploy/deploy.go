// Package deploy takes each drive of a spec to its target, and starts it there.
//
//	check every node's keys -> build -> look at every target -> start -> hold and follow
//
// This package decides what is to be done, and a Driver does it for one kind of target.
package deploy
