// Runs the rules over the evidence, and sums them up.
#pragma once

#include "analysis/diagnosis/findings/rule.h"
#include "core/table/findings.h"

typedef struct {
    const sonde_finding_rule *rule;
    sonde_advice advice;
} sonde_conclusion;

// Of sonde_conclusion, which it frees; the largest recoverable time first.
GArray *sonde_conclude(const sonde_evidence *evidence);
// The same as an array of sonde_finding.
GArray *sonde_findings_of(const sonde_evidence *evidence, const GArray *conclusions);
// One paragraph. The caller frees it.
char *sonde_verdict_of(const sonde_evidence *evidence, const GArray *conclusions);
