package artifacts

// The files in the directory of a spec or a rehearsal.
const (
	ResultFile  = "result.json"
	HistoryFile = "history.jsonl"
	// SpecLog is the worker's output. ControllerLog and CloudLog are the parts of those logs written during the spec.
	SpecLog       = "spec.log"
	ControllerLog = "controller.log"
	CloudLog      = "cloud.log"
)
