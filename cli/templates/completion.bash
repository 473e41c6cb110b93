# Bash completion for spyhop. The build fills in the commands and their options.

# Sets `first`, the words that a command's first argument can be, and `options`, each with the form
# of its value.
_spyhop_describe() {
    case $1 in
    # @COMMANDS@
    *) ;;
    esac
}

_spyhop_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_spyhop() {
    local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]} first=
    local -A options=()
    COMPREPLY=()

    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        _spyhop_offer -W "--help --version help @NAMES@" -- "$word"
        return
    fi
    _spyhop_describe "${COMP_WORDS[1]}"

    # Bash splits --option=value into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $option == = ]]; then
        option=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    local value=${options[${option:-none}]:-}

    # Where nothing is offered, bash completes file names.
    if [[ $option == --policy && -n $value ]]; then
        local shipped
        shipped=$("${COMP_WORDS[0]}" policies 2>/dev/null | sed -n 's/^\([a-z0-9-]*\):.*/\1/p')
        _spyhop_offer -W "$shipped" -- "$word"
        _spyhop_offer -f -- "$word"
        compopt -o filenames 2>/dev/null
    elif [[ $value =~ ^[a-z-]+(\|[a-z-]+)+$ ]]; then
        _spyhop_offer -W "${value//|/ }" -- "$word"
    elif [[ -z $value && $word == -* ]]; then
        _spyhop_offer -W "--help ${!options[*]}" -- "$word"
    elif ((COMP_CWORD == 2)); then
        _spyhop_offer -W "${first//|/ }" -- "$word"
    fi
    return 0
}

complete -o default -F _spyhop spyhop
