package page

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/karpenter-sawhorse/sawhorse/internal/report"
	"github.com/karpenter-sawhorse/sawhorse/internal/report/artifacts"
)

// Publish claims an artifacts directory, has a report made there, adds the page and prints the summary. If the page
// cannot be written, the report's Error says so.
func Publish(name string, out io.Writer, produce func(*artifacts.Dir) (report.Report, error)) (_ report.Report, err error) {
	dir, err := artifacts.Claim(name, report.Files()...)
	if err != nil {
		return report.Report{}, err
	}
	defer func() { err = errors.Join(err, dir.Release()) }()
	if name == "" && dir.String() != artifacts.DefaultName {
		fmt.Fprintf(out, "Another run is using %s, so this one writes to %s\n", artifacts.DefaultName, dir)
	}
	result, err := produce(dir)
	if err != nil {
		return result, err
	}
	html, err := Render(result, os.DirFS(dir.Path(".")))
	if err == nil {
		err = dir.WriteFile(report.HTMLFile, html)
	}
	where := dir.String()
	if err != nil {
		result.Error, where = strings.TrimSpace(fmt.Sprintf("%s\nwriting the page: %v", result.Error, err)), ""
		result.Conclude()
		_ = result.Write(dir) // the summary tells of the error even if the disk has no room for this
	}
	fmt.Fprint(out, result.Summary(where))
	return result, nil
}
