format: 1
name: rank-guard
summary: Let only the chosen ranks of TensorRT-LLM run the torch profiler.
params:
  ranks:
    type: ranks
    default: 0
    help: The ranks that profile. With all, there is no guard.
  rank:
    type: expr
    default: null
    help: The expression that gives the rank, where none of the usual ones is in scope.
  harmless:
    type: names
    default: null
    help: >-
      Calls whose code the guard cannot see, and in which no other rank takes part. The name of an
      object or a module covers all its functions.
steps:
  - id: rank-guard
    first-of:
      - ensure-condition:
          assignment: enable_torch_trace
          rank: &rank
            keep: ${ranks}
            expression: ${rank}
            candidates:
              - {name: self.dist.rank, or-uses: self.dist}
              - self.global_rank
              - executor.dist.rank
              - executor.global_rank
              - ctx.svc.dist.rank
            profilers: ${profilers}
            writers: [export_chrome_trace]
            if-no-rank: name yours with --set rank=EXPR
            if-shared: >-
              the window recipe writes a file for each rank (--patch window); for a single process,
              --patch with-stack is enough
            if-separate: this source writes a file for each rank; --ranks all keeps them all
          # Any call that the guard cannot see into is refused. These get a plainer error, and
          # nobody can vouch for them.
          collectives: &collectives [
            barrier, monitored_barrier, broadcast, broadcast_object_list, all_reduce, all_gather,
            all_gather_object, all_to_all, reduce_scatter, allreduce, allgather, Barrier, bcast,
            mpi_barrier, mpi_broadcast, mpi_allgather, tp_allgather, tp_broadcast]
          harmless: ${harmless}
          vouch-with: &vouch-with --set harmless=
      # The lazy manager. A guard on env_enable_torch_trace would miss HTTP /start_profile.
      - ensure-condition:
          if-calls: [torch.profiler.profile]
          if-tests: active_enable_torch_trace
          rank: *rank
          collectives: *collectives
          harmless: ${harmless}
          vouch-with: *vouch-with
    if-missing:
      - mentions: PyExecutorProfileManager
        help: >-
          releases with the profile manager build the profiler in
          tensorrt_llm/_torch/pyexecutor/profiling.py; if this is that file, its shape is a new one
      - >-
        rank-guard is for TensorRT-LLM's executor; for other code use --patch with-stack alone, or
        --patch window
tests:
  - before: |
      class PyExecutor:
          def _profiler(self):
              log(self.dist.world_size)
              enable_torch_trace = bool(path and span)
    after: |
      class PyExecutor:
          def _profiler(self):
              log(self.dist.world_size)
              enable_torch_trace = bool(path and span and self.dist.rank == 0)
  - name: a collective would hang
    before: |
      class PyExecutor:
          def _profiler(self):
              enable_torch_trace = bool(path)
              if enable_torch_trace:
                  self.dist.barrier()
    status: refused
  - name: an imported function may hold one
    before: |
      from helpers import flush
      def profiler(ctx):
          enable_torch_trace = bool(path)
          log(ctx.svc.dist.rank)
          if enable_torch_trace:
              flush()
    status: refused
    message: flush
