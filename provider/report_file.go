package provider

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/eksroll/pulumi-eksroll/provider/internal/lineage"
	"github.com/eksroll/pulumi-eksroll/provider/internal/replace"
	"github.com/eksroll/pulumi-eksroll/provider/internal/report"
	"github.com/eksroll/pulumi-eksroll/provider/internal/roll"
)

// reportVariable names the folder that holds a report.Document for each component.
const reportVariable = "EKSROLL_REPORT"

// reportFiles holds a run's reports. The zero value is ready for use.
type reportFiles struct{ byComponent sync.Map }

func (r *reportFiles) of(component resource.URN) *reportFile {
	file := &reportFile{document: report.NewDocument(string(component))}
	if dir := os.Getenv(reportVariable); dir != "" {
		file.path = filepath.Join(dir, reportName(component))
	}
	shared, _ := r.byComponent.LoadOrStore(component, file)
	return shared.(*reportFile)
}

var notInFileNames = regexp.MustCompile(`[^0-9A-Za-z_]+`)

// reportName has a hash, because components of one name may have different parents or stacks.
func reportName(component resource.URN) string {
	return fmt.Sprintf("%.80s-%.4x.json", notInFileNames.ReplaceAllString(component.Name(), "-"), sha256.Sum256([]byte(component)))
}

// reportFile is one component's report. With no path, it is kept nowhere.
type reportFile struct {
	path string

	mu       sync.Mutex
	document report.Document
	// failure is that of the last write. It never stops a roll.
	failure error
}

func (f *reportFile) edit(change func(*report.Document)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change(&f.document)
	if f.path != "" {
		f.document.UpdatedAt = time.Now().UTC()
		f.failure = replaceFile(f.path, f.document)
	}
}

// replaceFile never shows a reader half a document.
func replaceFile(path string, document report.Document) error {
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	draft := fmt.Sprintf("%s.%d.tmp", path, os.Getpid())
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(draft, append(text, '\n'), 0o644)); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// open replaces the report of an earlier run, as soon as it is known what this one is.
func (f *reportFile) open(ctx context.Context, groups *nodeGroups, plan replace.Plan) {
	f.edit(func(d *report.Document) {
		d.Preview = groups.Preview
		if !plan.Action.Replaces() && !plan.Resumes {
			return
		}
		d.Outcome, d.Cause, d.Groups.Old = report.Rolling, plan.Cause, groups.Family.Standing().Names()
		if live := groups.Live(); plan.Resumes {
			d.Groups.Old, d.Groups.New = groups.Family.Besides(live.GroupRef).Names(), live.Name
		}
		if groups.Preview {
			d.Outcome = report.Unknown
		}
	})
	if f.failure != nil {
		groups.log.warn(ctx, fmt.Sprintf("%s must name a folder that can be written to, so there is no report: %v", reportVariable, f.failure))
	}
}

// constructed records Construct's error, unless a child or a forecast has told the reason, and passes it on.
func (f *reportFile) constructed(preview bool, err error) error {
	if err != nil && !errors.Is(err, errStrictPreview) {
		f.edit(func(d *report.Document) { d.Preview = preview; d.Fail(err) })
	}
	return err
}

// arrived records the end of the new Drain's work. That is the roll's too, if no old Drain is to follow.
func (f *reportFile) arrived(a *roll.Arrival, err error) {
	f.edit(func(d *report.Document) {
		if self, ok := lineage.MemberOf(a.ARN); ok && (len(a.Predecessors) > 0 || d.Outcome == report.Rolling) {
			d.Outcome, d.Groups.New = report.Rolling, self.Name
		}
		if err != nil {
			d.Fail(err)
		} else if d.Outcome == report.Rolling && !slices.ContainsFunc(a.Predecessors, func(p lineage.Predecessor) bool { return p.DrainPending }) {
			d.Finish()
		}
	})
}

// retired records the end of an old Drain's work.
func (f *reportFile) retired(err error) {
	f.edit(func(d *report.Document) {
		if err != nil {
			d.Fail(err)
		} else if d.Outcome == report.Rolling {
			d.Finish()
		}
	})
}

// log tells Pulumi, and keeps the report current.
func (f *reportFile) log(ctx context.Context) report.Log {
	return drainLog{p.GetLogger(context.WithoutCancel(ctx)), f}
}

type drainLog struct {
	p.Logger
	file *reportFile
}

func (l drainLog) Progress(standing func() report.Status) {
	if l.file != nil && l.file.path != "" {
		now := standing()
		l.file.edit(func(d *report.Document) { d.Advance(now) })
	}
}
