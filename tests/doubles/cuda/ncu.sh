#!/bin/sh
# Stands for Nsight Compute: runs the program, and writes a report in the layout of its release 2026.1.
# The Nth report has N,024 bytes of traffic. FAKE_NCU_LOG gets the options, and FAKE_NCU_ERROR replaces the report.
echo "$*" >>"$FAKE_NCU_LOG"
while [ "$1" != --log-file ]; do
  [ "$1" = --metrics ] && metrics=$2
  shift
done
report=$2
shift 2
"$@"
{
  echo "==PROF== Connected to process $$ ($1)"
  if [ -n "${FAKE_NCU_ERROR-}" ]; then
    echo "==ERROR== $FAKE_NCU_ERROR"
  else
    echo "\"ID\",\"Kernel Name\",\"Block Size\",\"$(echo "$metrics" | sed 's/,/","/g')\""
    echo '"","","","byte","%","%","%"'
    echo "\"0\",\"scale(float *, float *)\",\"(32, 1, 1)\",\"$(wc -l <"$FAKE_NCU_LOG"),024\",\"50.04\",\"22.60\",\"n/a\""
  fi
} >"$report"
