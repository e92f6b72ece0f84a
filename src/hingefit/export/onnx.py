"""Builds an ONNX graph in double precision, with a vector input for each column."""

from typing import Any

import numpy as np

from hingefit.data.column import Column, label
from hingefit.errors import InputError
from hingefit.export.printer import Names
from hingefit.export.tree import (
    Among,
    Call,
    Input,
    Label,
    Missing,
    Node,
    Product,
    Program,
    Step,
    Sum,
    check_levels,
    holds_text,
)

try:
    from onnx import TensorProto, helper, numpy_helper
except ImportError:
    raise InputError("Exporting to ONNX needs the onnx package: pip install onnx") from None

OPSETS = {"": 20, "ai.onnx.ml": 4}  # the first with IsInf and LabelEncoder for doubles
IR_VERSION = 9
OPERATORS = {
    "max": "Max",
    "min": "Min",
    "clamp": "Clip",
    "power": "Pow",
    "sqrt": "Sqrt",
    "exp": "Exp",
    "odds": "Exp",
    "reciprocal": "Reciprocal",
}


def write(program: Program) -> bytes:
    columns = program.columns
    if any(not column.name for column in columns):
        raise InputError("A column has an empty name, which an ONNX input cannot.")
    graph = _Graph(columns)
    titles = [graph.names.unique(output.title) for output in program.outputs]
    refused = graph.apply("Expand", graph.constant(False), graph.apply("Shape", columns[0].name))
    for read in program.inputs:
        refused = graph.apply("Or", refused, graph.refused(read))
    # Added to each result: zero, or NaN where the row is refused.
    graph.blank = graph.apply("Where", refused, graph.constant(np.nan), graph.constant(0.0))
    outputs = []
    for title, output in zip(titles, program.outputs, strict=True):
        if isinstance(output.value, Label):
            result, kind = graph.label(output.value, refused), TensorProto.STRING
        else:
            result, kind = graph.spread(output.value), TensorProto.DOUBLE
        graph.nodes.append(helper.make_node("Identity", [result], [title]))
        outputs.append(helper.make_tensor_value_info(title, kind, ["rows"]))
    inputs = [
        helper.make_tensor_value_info(
            c.name, TensorProto.STRING if holds_text(c.levels) else TensorProto.DOUBLE, ["rows"]
        )
        for c in columns
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "hingefit", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="hingefit",
        doc_string=program.about,
    )
    content: bytes = model.SerializeToString()
    return content


class _Graph:
    """Methods add operators, and give the name of the tensor that results."""

    blank: str

    def __init__(self, columns: list[Column]) -> None:
        self.names = Names(column.name for column in columns)
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.tensors: dict[Node, str] = {}
        self.codes: dict[str, str] = {}

    def apply(self, operator: str, *arguments: str, **attributes: Any) -> str:
        result = self.names.unique(operator.lower())
        self.nodes.append(helper.make_node(operator, arguments, [result], **attributes))
        return result

    def constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.names.unique("constant")))
        return str(self.constants[-1].name)

    def tensor(self, node: Node) -> str:
        if node not in self.tensors:
            self.tensors[node] = self._compute(node)
        return self.tensors[node]

    def spread(self, node: Node) -> str:
        """With a value for each row, even if it is a constant."""
        return self.apply("Add", self.tensor(node), self.blank)

    def refused(self, read: Input) -> str:
        column = read.column
        if column.kind == "category":
            return self._unknown(column) if column.fill is None else self.constant(False)
        infinite = self.apply("IsInf", column.name)
        return self.apply("Or", infinite, self._unknown(column)) if column.fill is None else infinite

    def label(self, node: Label, refused: str) -> str:
        """The class as text, which is empty where the row is refused."""
        rows = [self.apply("Unsqueeze", self.spread(score), self.constant([0])) for score in node.scores]
        best = self.apply("ArgMax", self.apply("Concat", *rows, axis=0), axis=0, keepdims=0)
        names = self.constant(np.array([*map(label, node.classes), ""], dtype=object))
        return self.apply("Gather", names, self.apply("Where", refused, self.constant(len(rows)), best))

    def _compute(self, node: Node) -> str:
        match node:
            case float():
                return self.constant(node)
            case Step():
                return self.tensor(node.value)
            case Input(column) if column.kind == "category":
                fill = self.constant(int(column.fill or 0))
                return self.apply("Where", self._unknown(column), fill, self._code(column))
            case Input(column) if column.fill is not None:
                return self.apply("Where", self._unknown(column), self.tensor(float(column.fill)), column.name)
            case Input(column):
                return column.name
            case Missing(read):
                return self.apply("Cast", self._unknown(read.column), to=TensorProto.DOUBLE)
            case Among(read, codes):
                flags = np.isin(np.arange(len(read.column.levels)), codes).astype(float)
                return self.apply("Gather", self.constant(flags), self.tensor(read))
            case Sum(parts):
                return self._chain("Add", parts)
            case Product(weight, factors):
                return self._chain("Mul", factors if weight == 1 else (weight, *factors))
            case Call(function, arguments):
                return self.apply(OPERATORS[function], *map(self.tensor, arguments))
        raise AssertionError("a label is only ever an output")

    def _chain(self, operator: str, nodes: tuple[Node, ...]) -> str:
        result = self.tensor(nodes[0])
        for node in nodes[1:]:
            result = self.apply(operator, result, self.tensor(node))
        return result

    def _unknown(self, column: Column) -> str:
        if column.kind == "category":
            return self.apply("Less", self._code(column), self.constant(0))
        return self.apply("IsNaN", column.name)

    def _code(self, column: Column) -> str:
        """The level's index, or −1 for one that training did not have."""
        if column.name not in self.codes:
            check_levels(column, "ONNX", digits=17)
            if holds_text(column.levels):
                keys = np.array(["" if level is None else label(level) for level in column.levels], dtype=object)
            else:
                keys = np.array(column.levels, dtype=float)
            self.codes[column.name] = self.apply(
                "LabelEncoder",
                column.name,
                domain="ai.onnx.ml",
                keys_tensor=numpy_helper.from_array(keys),
                values_tensor=numpy_helper.from_array(np.arange(len(keys))),
                default_tensor=numpy_helper.from_array(np.array([-1])),
            )
        return self.codes[column.name]
