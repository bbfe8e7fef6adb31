package web

import (
	"encoding/csv"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strconv"
)

var unsafeFileNameChars = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func (a api) downloadCSV(w http.ResponseWriter, r *http.Request) (any, error) {
	report, err := a.service.GetReport(r.Context(), r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	id := unsafeFileNameChars.ReplaceAllString(report.Progress.ProcessID, "-")
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	parameters := map[string]string{"filename": "agents-" + id[:min(len(id), 64)] + ".csv"}
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", parameters))

	rows := [][]string{{"AgentId", "AgentName", "NormalCount", "GardenCount"}}
	for _, agent := range report.Agents {
		rows = append(
			rows,
			[]string{
				escapeFormula(agent.ID),
				escapeFormula(agent.Name),
				strconv.Itoa(agent.NormalCount),
				strconv.Itoa(agent.GardenCount),
			},
		)
	}
	_, _ = io.WriteString(w, "\uFEFF") // Excel needs the BOM to detect UTF-8
	out := csv.NewWriter(w)
	out.UseCRLF = true
	_ = out.WriteAll(rows) // fails only if the client disconnected
	return nil, nil
}

// Spreadsheets in a Dutch locale split on semicolons, so a cell can also start inside a field.
var formulaStart = regexp.MustCompile(`(^|[;\t\r\n])([\s\p{Z}"]*[=+\-@＝＋－＠])`)

// escapeFormula inserts an apostrophe before anything that a spreadsheet would evaluate as a formula.
func escapeFormula(text string) string { return formulaStart.ReplaceAllString(text, "$1'$2") }
