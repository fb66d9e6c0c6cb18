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
          # All that another rank takes part in, so sends and receives too.
          collectives: &collectives [
            # torch.distributed and its ProcessGroup.
            _all_gather_base, _allgather_base, _broadcast_coalesced, _reduce_scatter_base,
            all_gather, all_gather_coalesced, all_gather_into_tensor,
            all_gather_into_tensor_coalesced, all_gather_object, all_gather_single,
            all_gather_single_coalesced, all_gather_tensor, all_reduce, all_reduce_coalesced,
            all_to_all, all_to_all_single, allgather, allgather_coalesced,
            allgather_into_tensor_coalesced, allreduce, allreduce_coalesced, alltoall,
            alltoall_base, barrier, batch_isend_irecv, broadcast, broadcast_object_list,
            destroy_process_group, gather_into_tensor, gather_object, gather_single,
            init_device_mesh, init_process_group, irecv, isend, merge_remote_group,
            monitored_barrier, new_group, new_subgroups, new_subgroups_by_enumeration,
            permute_tensor, recv_anysource, recv_object_list, reduce_scatter, reduce_scatter_single,
            reduce_scatter_single_coalesced, reduce_scatter_tensor, reduce_scatter_tensor_coalesced,
            scatter_object_list, send_object_list, shrink_group, split_group,
            # mpi4py's communicators, windows and files.
            Accept, Agree, Allgather, Allgather_init, Allgatherv, Allgatherv_init, Allocate,
            Allocate_shared, Allreduce, Allreduce_init, Alltoall, Alltoall_init, Alltoallv,
            Alltoallv_init, Alltoallw, Alltoallw_init, Barrier, Barrier_init, bcast, Bcast,
            Bcast_init, Bsend, bsend, Bsend_init, Clone, Connect, Create, Create_cart,
            Create_dist_graph, Create_dist_graph_adjacent, Create_dynamic, Create_from_group,
            Create_from_groups, Create_graph, Create_group, Create_intercomm, Disconnect, Dup,
            Dup_with_info, Exscan, exscan, Exscan_init, Fence, Free, Gather, Gather_init, Gatherv,
            Gatherv_init, Iagree, Iallgather, Iallgatherv, Iallreduce, Ialltoall, Ialltoallv,
            Ialltoallw, Ibarrier, Ibcast, ibsend, Ibsend, Idup, Idup_with_info, Iexscan, Igather,
            Igatherv, Improbe, improbe, Ineighbor_allgather, Ineighbor_allgatherv,
            Ineighbor_alltoall, Ineighbor_alltoallv, Ineighbor_alltoallw, iprobe, Iprobe, Iread_all,
            Iread_at_all, Irecv, Ireduce, Ireduce_scatter, Ireduce_scatter_block, Irsend, Iscan,
            Iscatter, Iscatterv, Isend, Isendrecv, Isendrecv_replace, Ishrink, issend, Issend,
            Iwrite_all, Iwrite_at_all, Join, Merge, mprobe, Mprobe, neighbor_allgather,
            Neighbor_allgather, Neighbor_allgather_init, Neighbor_allgatherv,
            Neighbor_allgatherv_init, Neighbor_alltoall, neighbor_alltoall, Neighbor_alltoall_init,
            Neighbor_alltoallv, Neighbor_alltoallv_init, Neighbor_alltoallw,
            Neighbor_alltoallw_init, Preallocate, Precv_init, Probe, Psend_init, Read_all,
            Read_all_begin, Read_all_end, Read_at_all, Read_at_all_begin, Read_at_all_end,
            Read_ordered, Read_ordered_begin, Read_ordered_end, Recv, Recv_init, Reduce,
            Reduce_init, Reduce_scatter, Reduce_scatter_block, Reduce_scatter_block_init,
            Reduce_scatter_init, Rsend, Rsend_init, Scan, Scan_init, Scatter, Scatter_init,
            Scatterv, Scatterv_init, Seek_shared, Send, Send_init, Sendrecv, sendrecv,
            Sendrecv_replace, Set_atomicity, Set_info, Set_size, Set_view, Shrink, Spawn,
            Spawn_multiple, Split, Split_type, ssend, Ssend, Ssend_init, Sub, Write_all,
            Write_all_begin, Write_all_end, Write_at_all, Write_at_all_begin, Write_at_all_end,
            Write_ordered, Write_ordered_begin, Write_ordered_end,
            # Words that tensors, sockets and others use too, so the object must be named.
            distributed.gather, distributed.scatter, distributed.reduce, distributed.send,
            distributed.recv, dist.gather, dist.scatter, dist.reduce, dist.send, dist.recv,
            group.gather, group.scatter, group.reduce, group.send, group.recv, pg.gather,
            pg.scatter, pg.reduce, pg.send, pg.recv, comm.gather, comm.scatter, comm.reduce,
            comm.send, comm.recv, comms.gather, comms.scatter, comms.reduce, comms.send, comms.recv,
            communicator.gather, communicator.scatter, communicator.reduce, communicator.send,
            communicator.recv, world.gather, world.scatter, world.reduce, world.send, world.recv,
            comm.scan, comm.probe, comm.free, comms.scan, comms.probe, comms.free,
            communicator.scan, communicator.probe, communicator.free, world.scan, world.probe,
            world.free, distributed.breakpoint, distributed.rendezvous, group.shutdown,
            group.reconfigure, group.new_window, win.free, win.Start, win.Complete, win.Post,
            win.Wait, win.Sync, file.free, file.Open, file.Close, file.Sync,
            # TensorRT-LLM's own.
            mpi_barrier, local_mpi_barrier, tp_barrier, tp_allreduce, reducescatter, tp_allgather,
            pp_allgather, cp_allgather, tp_cp_allgather, mpi_allgather, tp_gather, pp_gather,
            tp_broadcast, pp_broadcast, cp_broadcast, tp_cp_broadcast, mpi_broadcast]
      # The lazy manager. A guard on env_enable_torch_trace would miss HTTP /start_profile.
      - ensure-condition:
          if-calls: [torch.profiler.profile]
          if-tests: active_enable_torch_trace
          rank: *rank
          collectives: *collectives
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
