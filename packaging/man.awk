# Turns each command's help, with its dashes and backslashes already escaped, into a section of the man page.
function text(line) { sub(/^ +/, "", line); print "\\&" line }

/^== /       { print ".SS keyheat " $2; next }
/^Usage: /   { print ".PP\n\\fB" substr($0, 8) "\\fR"; next }
/^  \\-\\-/  { print ".TP\n\\fB" substr($0, 3) "\\fR"; next }
/^      /    { text($0); next }
/^  /        { print ".RS\n.nf"; text($0); print ".fi\n.RE"; next }
/^$/         { is_new_paragraph = 1; next }
             { if (is_new_paragraph) print ".PP"; is_new_paragraph = 0; text($0) }
