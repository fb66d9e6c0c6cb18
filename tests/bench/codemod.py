"""The default edits as a LibCST codemod, with no name resolution: codemod.py SOURCE OUTPUT"""

import sys
from pathlib import Path
from typing import Any

import libcst as cst
from libcst.helpers import get_full_name_for_node


class Edits(cst.CSTTransformer):  # type: ignore[misc]
    def leave_Call(self, original: Any, call: Any) -> Any:
        if get_full_name_for_node(call.func) != "torch.profiler.profile":
            return call
        added = cst.Arg(cst.Name("True"), keyword=cst.Name("with_stack"))
        return call.with_changes(args=[*call.args, added])

    def leave_Assign(self, original: Any, assignment: Any) -> Any:
        if get_full_name_for_node(assignment.targets[0].target) != "enable_torch_trace":
            return assignment
        value = assignment.value.args[0].value
        guard = cst.parse_expression("self.dist.rank == 0")
        return assignment.deep_replace(value, cst.BooleanOperation(value, cst.And(), guard))


if __name__ == "__main__":
    module = cst.parse_module(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(module.visit(Edits()).bytes)
