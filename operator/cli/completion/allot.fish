function __allot_complete
  set -l words (commandline -opc | string replace -r '^~' $HOME)
  set -l word (commandline -ct)
  set -l flag (string match -r -- '^-[^=]*=' "$word")
  set -l lines ($words[1] __complete $words[2..] "$word" 2>/dev/null)
  if test "$lines[-1]" = :0
    set lines (__fish_complete_path (string replace -r -- '^-[^=]*=' '' "$word")) :0
  end
  string join \n -- "$flag"$lines[1..-2]
end
complete -c allot -c kubectl-allot -f -a '(__allot_complete)'
