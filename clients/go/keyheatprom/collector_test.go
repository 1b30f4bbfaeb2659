package keyheatprom

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"keyheat"
)

func TestAFleetWithNoStoreIsInDoubt(t *testing.T) {
	fleet, err := keyheat.New(keyheat.Options{URL: "redis://127.0.0.1:0", Fleet: "shop", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer fleet.Close()
	fleet.Count(strings.Repeat("x", 2000), 1)
	const expected = `
# HELP keyheat_client_in_doubt 1 while a write could go unseen, so that values are short-lived.
# TYPE keyheat_client_in_doubt gauge
keyheat_client_in_doubt{fleet="shop"} 1
# HELP keyheat_client_reports_dropped_total Key reports that there was no room for.
# TYPE keyheat_client_reports_dropped_total counter
keyheat_client_reports_dropped_total{fleet="shop"} 1
`
	collector := NewCollector(fleet)
	names := []string{"keyheat_client_in_doubt", "keyheat_client_reports_dropped_total"}
	if err := testutil.CollectAndCompare(collector, strings.NewReader(expected), names...); err != nil {
		t.Error(err)
	}
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Error(problems, err)
	}
}
