package dispatch

import (
	"slices"
	"time"

	"github.com/perdure-dev/perdure/internal/protocol"
)

// A poison task crashes its worker, and healthy tasks are lost with it, so one crash proves nothing.
// A task that is lost repeatedly is suspected, and is then isolated: a worker receives it in ever smaller
// groups of suspected tasks, and finally with no other new task at all. Only a crash after such a
// delivery counts towards parking it.
const (
	crashesToSuspect      = 2
	isolatedCrashesToPark = 3
	// A task that has run this long without a crash of its worker is considered healthy.
	observationPeriod = 10 * time.Second
)

// isolationGroupSizes shrinks with each crash. Isolating each of a thousand long activities at once would take hours.
var isolationGroupSizes = []int{256, 16, 1}

// isolationGroup is the suspected tasks for which one worker is reserved.
type isolationGroup struct {
	jobs     []*job
	started  bool
	deadline time.Time
}

func isSuspected(task *protocol.Task) bool { return task.CrashCount >= crashesToSuspect }

func getIsolationGroupSize(task *protocol.Task) int {
	return isolationGroupSizes[min(int(task.CrashCount-crashesToSuspect), len(isolationGroupSizes)-1)]
}

func (group *isolationGroup) hasSingleJob() bool { return group != nil && len(group.jobs) == 1 }

// getIsolationDeadline returns the latest time at which the worker's isolation group starts or ends.
func (w *Worker) getIsolationDeadline() time.Time {
	if w.isolation.started {
		return w.isolation.deadline
	}
	return w.lastDelivery.Add(observationPeriod)
}

// recordCrash handles a job whose worker crashed. alone means that it was the only task of its isolation group.
func (d *Dispatcher) recordCrash(j *job, alone bool) {
	task := j.Task
	task.CrashCount++
	if alone {
		task.IsolatedCrashCount++
	}
	if !isSuspected(task) {
		d.requeueJob(j)
		return
	}
	d.finishJob(j)
	if task.IsolatedCrashCount >= isolatedCrashesToPark {
		d.machine.Park(task)
	} else {
		d.machine.Postpone(task, getExponentialDelay(initialBackOff, maxBackOff, task.CrashCount-1), "")
	}
}

// startIsolations delivers isolation groups. A group of one waits until its worker's other tasks
// have finished or have passed the observation period.
func (d *Dispatcher) startIsolations() {
	for _, w := range d.matcher.workers {
		if usage := w.usage[isolationSlot]; usage.inFlight < usage.slots && len(d.suspectedJobs) > 0 {
			d.reserveForIsolation(w)
		}
		group := w.isolation
		if group == nil || group.started {
			continue
		}
		if group.hasSingleJob() && len(w.jobs) > 0 && d.now.Before(w.getIsolationDeadline()) {
			continue
		}
		group.started = true
		group.deadline = d.now // if all its tasks are withdrawn, it ends immediately
		for _, j := range group.jobs {
			d.leaseJob(j, w)
			if j.worker == w {
				group.deadline = d.now.Add(observationPeriod)
			}
		}
	}
}

// endIsolations releases the workers whose suspected tasks have finished or have passed the observation period.
func (d *Dispatcher) endIsolations() {
	for _, w := range d.matcher.workers {
		if w.isolation == nil || !w.isolation.started {
			continue
		}
		running := slices.DeleteFunc(slices.Clone(w.isolation.jobs), func(j *job) bool { return j.worker != w })
		if len(running) == 0 || !d.now.Before(w.isolation.deadline) {
			for _, j := range running {
				d.machine.ClearCrashCount(j.Task)
			}
			w.endIsolation()
		}
	}
}

func (w *Worker) endIsolation() {
	if w.isolation != nil {
		w.isolation = nil
		w.usage[isolationSlot].releaseSlot()
	}
}

// reserveForIsolation reserves w for suspected tasks that it can run, all with the same crash count.
func (d *Dispatcher) reserveForIsolation(w *Worker) {
	var group []*job
	d.suspectedJobs = slices.DeleteFunc(d.suspectedJobs, func(j *job) bool {
		kind := j.Task.Kind
		fits := w.canAccept(kind) &&
			w.usage[kind].inFlight+len(group) < w.usage[kind].slots &&
			len(group) < getIsolationGroupSize(j.Task) &&
			(len(group) == 0 || group[0].Task.CrashCount == j.Task.CrashCount) &&
			slices.Contains(d.matcher.ensureQueueFor(j.Task).workers, w)
		if fits {
			group = append(group, j)
		}
		return fits
	})
	if len(group) > 0 {
		w.isolation = &isolationGroup{jobs: group}
		w.usage[isolationSlot].inFlight++
	}
}

// cancelIsolation ends the isolation group of a worker that is leaving, and requeues it if it has not started.
func (d *Dispatcher) cancelIsolation(w *Worker) {
	if w.isolation != nil && !w.isolation.started {
		d.suspectedJobs = append(w.isolation.jobs, d.suspectedJobs...)
	}
	w.endIsolation()
}
