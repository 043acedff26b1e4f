#!/bin/sh
# make-manual.sh PROGRAM OUTPUT: the manual page, from the program's own help, so that the two cannot differ.
set -e
program=$1

help() {
    echo .nf
    "$program" "$@" --help | sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/`/\\(ga/g' -e 's/^/\\\&/'
    echo .fi
}

verbs=$("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z][a-z]*\) .*/\1/p')
{
    printf '%s\n' ".TH GPU-REPORT 1 \"\" \"$("$program" --version)\"" '.SH NAME' \
        'gpu-report \- which GPUs are free, and who used which' '.SH DESCRIPTION'
    help
    for verb in $verbs; do
        echo ".SH $verb" | tr '[:lower:]' '[:upper:]'
        help "$verb"
    done
    cat <<'TEXT'
.SH FILES
.nf
/etc/gpu\-report/gpu\-report.conf
\(ti/.config/gpu\-report/gpu\-report.conf
\(ti/.config/gpu\-report/servers.json
.fi
.SH ENVIRONMENT
GPU_REPORT_STATE_DIR names the ledger's place. TZ, NO_COLOR and SLURM_CONF are followed.
.SH SEE ALSO
The manual in share/doc/gpu\-report, the example settings in share/gpu\-report, sinfo(1), sacct(1), spank(8).
TEXT
} >"$2"
