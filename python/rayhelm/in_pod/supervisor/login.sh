# Runs one command in an interactive login shell, as Ray 1.x did, so that ~/.bashrc counts.
# The command travels in the environment, where `ray stop` cannot take it for a process of Ray's.
quick_start=$RAYHELM_QUICK_START hook_folder=$RAYHELM_HOOK_FOLDER official_conda=$RAYHELM_CONDA_BASE
unset RAYHELM_QUICK_START RAYHELM_HOOK_FOLDER RAYHELM_CONDA_BASE

# A `ray` that is not Ray's own script, or that a profile defines, runs as it is.
[[ $quick_start ]] && ray() {
  local file python
  if [[ ${1:-} =~ ^(start|stop)$ && ! ${RAYHELM_PLAIN_START:-} ]] && file=$(type -P ray) &&
    read -r python <"$file" && [[ $python =~ ^#!(/[^\ ]*/python[0-9.]*)$ ]] &&
    grep -q "^from ray.scripts.scripts import main" "$file"; then
    # In the environment, since `ray stop` would end itself for the names in this code.
    RAYHELM_QUICK_START=$quick_start "${BASH_REMATCH[1]}" -c 'import os; exec(os.environ.pop("RAYHELM_QUICK_START"))' "$file" "$@"
  else
    command ray "$@"
  fi
}

# The official ~/.bashrc spends seconds asking conda how to activate its base. Unless conda has
# settings for that, the answer is known, and a function with conda's path as its name gives it.
activate_base() {
  . "$official_conda/etc/profile.d/conda.sh"
  [[ ${CONDA_PREFIX:-} ]] || PATH=$official_conda/bin:$PATH
  export CONDA_PREFIX=$official_conda CONDA_SHLVL=1 CONDA_DEFAULT_ENV=base CONDA_PROMPT_MODIFIER='(base) '
  for script in "$official_conda"/etc/conda/activate.d/*.sh; do [[ ! -r $script ]] || . "$script"; done
}
ask_conda() {
  local settings=({~,~/.conda,~/.config/conda,/etc/conda,"$official_conda"}/{.condarc,condarc,condarc.d})
  if [[ $* != 'shell.bash hook' || ${CONDA_PREFIX:-$official_conda} != "$official_conda" ]] ||
    [[ ${!CONDA_AUTO_*}${CONDARC:-} || -d $official_conda/etc/conda/env_vars.d ]] ||
    grep -rqsE '_activat|"env_vars"' "${settings[@]}" "$official_conda/conda-meta/state"; then
    command "$official_conda/bin/conda" "$@"
  else
    echo activate_base
  fi
}
if [[ $official_conda && -r $official_conda/etc/profile.d/conda.sh ]]; then eval "$official_conda/bin/conda() { ask_conda \"\$@\"; }"; fi

# The shell reads the profiles itself, because /etc/profile can drop the image's PATH.
if [[ -r /etc/profile ]]; then . /etc/profile; fi
[[ :$PATH: == *":$RAYHELM_PATH:"* ]] || PATH=$RAYHELM_PATH:$PATH
for profile in ~/.bash_profile ~/.bash_login ~/.profile; do
  if [[ -r $profile ]]; then . "$profile"; break; fi
done
if [[ -r ~/.bashrc ]]; then . ~/.bashrc; fi

# A profile may bring a `ray` of its own. But the official image's puts conda back in front of what
# a derived image has chosen, and that is undone.
if PATH=$RAYHELM_PATH type -P ray >/dev/null; then
  for program in ray python; do
    found=$(type -P $program)
    if [[ $found != "$(PATH=$RAYHELM_PATH type -P $program)" &&
      :$RAYHELM_PATH:/home/ray/anaconda3/bin: == *":${found%/*}:"* ]]; then PATH=$RAYHELM_PATH:$PATH; fi
  done
fi
if [[ $RAYHELM_PROFILE ]]; then . "$RAYHELM_PROFILE"; fi
if [[ $hook_folder ]]; then export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$hook_folder; fi
(eval "$RAYHELM_COMMAND") 2>&1
