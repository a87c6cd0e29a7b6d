# Runs the lab's one command, reports its status and ends the machine.
exec 3<> /dev/vport*p1
# The port can be opened only once, so the command writes to a pipe, which /dev/stdout can reopen.
mkfifo /run/lab-output
cat /run/lab-output >&3 &
relay=$!
bash /run/lab/command.sh <&3 > /run/lab-output 2>&1 3>&-
echo $? > /run/lab/status
# A daemon that the command left behind may hold the pipe for ever.
timeout 3 tail --pid="$relay" --sleep-interval=0.1 -f /dev/null
echo b > /proc/sysrq-trigger
