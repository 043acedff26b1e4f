#compdef gpu-report
# The commands and flags are read from the program's own help, which takes milliseconds.
local verb=$words[2]
[[ $CURRENT -gt 2 && $verb != -* ]] || verb=
case $verb:$CURRENT:$words[CURRENT-1]:$PREFIX in
*:--(config|servers|state-dir|snapshot|test-from-log):*) _files ;;
*:*:*:-*) compadd -- $($words[1] $verb --help 2>/dev/null | grep -o -e '--[a-z][a-z-]*') ;;
:2:*) compadd -- $($words[1] --help | sed -n '/^Commands/,/^$/s/^  \([a-z][a-z]*\) .*/\1/p') ;;
*:(--user|-u):*) _users ;;
*:--by:*) _values -s , key user account partition qos state type node gpu cluster day week month quarter year ;;
servers:3:*) compadd list add edit remove trust ;;
env:3:*) compadd copy ;;
queue:4:*) compadd install add start stop status logs cancel ;;
*) _files ;;
esac
