# Made by generate.py; ./dev format runs it.
_patch_executor() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local command=${COMP_WORDS[1]} words=
    [[ $command = -* ]] && command=apply
    [[ $command = trace ]] && command+=" ${COMP_WORDS[2]}"
    case "$command $previous" in
    *' trace') words='report diff repair check layers' ;;
    'apply --fold') words='auto always never' ;;
    'apply --format') words='text json mounts' ;;
    'apply --patch') words='keyword lightllm live lmdeploy memory nvtx rank-guard sglang tensorrt_llm tokenspeed transformers vllm vllm_ascend window with-stack' ;;
    'apply --color') words='auto always never' ;;
    'revert --fold') words='auto always never' ;;
    'revert --format') words='text json mounts' ;;
    'revert --color') words='auto always never' ;;
    'status --format') words='text json' ;;
    'status --color') words='auto always never' ;;
    'watch --format') words='text json' ;;
    'watch --color') words='auto always never' ;;
    'capture --stage') words='prefill decode mixed' ;;
    'capture --format') words='text json' ;;
    'capture --color') words='auto always never' ;;
    'scan --format') words='text json' ;;
    'scan --color') words='auto always never' ;;
    'list --format') words='text json' ;;
    'list --color') words='auto always never' ;;
    'show --color') words='auto always never' ;;
    'test --color') words='auto always never' ;;
    'schema --color') words='auto always never' ;;
    'trace report --by') words='kernel frame op layer category range idle host wait sequence step rank' ;;
    'trace report --stage') words='prefill decode mixed unknown' ;;
    'trace report --format') words='text markdown json folded html' ;;
    'trace report --color') words='auto always never' ;;
    'trace diff --by') words='kernel frame op layer category range idle host wait rank' ;;
    'trace diff --stage') words='prefill decode mixed unknown' ;;
    'trace diff --format') words='text markdown json html' ;;
    'trace diff --color') words='auto always never' ;;
    'trace repair --format') words='text json' ;;
    'trace repair --color') words='auto always never' ;;
    'trace check --format') words='text json' ;;
    'trace check --color') words='auto always never' ;;
    'trace layers --color') words='auto always never' ;;
    'show '* | 'test '*) words='keyword lightllm live lmdeploy memory nvtx rank-guard sglang tensorrt_llm tokenspeed transformers vllm vllm_ascend window with-stack' ;;
    esac
    [[ $COMP_CWORD = 1 ]] && words='apply revert status watch capture scan list show test schema trace'
    [[ $current = -* ]] && case $command in
    'apply') words='--source --package --root --file --output --in-place --dry-run --fold --check --commit --message --format --patch --set --ranks --force --strict --no-receipt --color --quiet --help --version' ;;
    'revert') words='--source --package --root --file --output --in-place --dry-run --fold --check --commit --message --format --color --quiet --help --version' ;;
    'status') words='--package --root --format --color --quiet --help --version' ;;
    'watch') words='--seconds --ranks --pid --output --control --format --color --quiet --help --version' ;;
    'capture') words='--steps --seconds --max-memory --stage --ranks --pid --shapes --memory --lines --no-stacks --detach --timeout --list --output --control --format --color --quiet --help --version' ;;
    'scan') words='--format --color --quiet --help --version' ;;
    'list') words='--format --color --quiet --help --version' ;;
    'show') words='--color --quiet --help --version' ;;
    'test') words='--color --quiet --help --version' ;;
    'schema') words='--color --quiet --help --version' ;;
    'trace report') words='--by --stage --top --stacks-from --skip --format --output --color --quiet --help --version' ;;
    'trace diff') words='--by --stage --top --fail-above --fail-wall-above --format --output --color --quiet --help --version' ;;
    'trace repair') words='--output --format --color --quiet --help --version' ;;
    'trace check') words='--ranks --format --color --quiet --help --version' ;;
    'trace layers') words='--eager-trace --graph-trace --layer-indices --target-ctx-reqs --target-gen-reqs --iteration-label --warmup-times --pid --graph-pid --error-on-unknown-kernel --no-error-on-unknown-kernel --output --color --quiet --help --version' ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _patch_executor patch-executor
