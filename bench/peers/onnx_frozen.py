"""A frozen LSTM or GRU in ONNX Runtime's own operator for it, on one thread."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

import fastrnn as fr

# ONNX's gates in our numbering, its states, and the attributes that give our equations.
CELLS = {
    "LSTM": ([1, 3, 2, 0], ["h", "c"], {}),
    "GRU": ([1, 0, 2], ["h"], {"linear_before_reset": 1}),
}


class OnnxFrozen:
    """For float32, with a bias and without a skip."""

    def __init__(self, model: fr.Frozen) -> None:
        kind, n = type(model.network).__name__, model.network.n_hidden
        order, states, attributes = CELLS[kind]
        W, U = (model.weights[name].reshape(len(order), n, -1)[order] for name in "WU")
        W, U = W.reshape(1, -1, n), U.reshape(1, len(order) * n, -1)
        biases = np.hstack([U[..., -1], np.zeros_like(U[..., -1])])
        constants = {"U": U[..., :-1], "W": W, "B": biases, "C": model.weights["C"].T}
        after = [f"next_{name}" for name in states]
        arguments = ["x", "U", "W", "B", "", *states]
        nodes = [
            helper.make_node(kind, arguments, ["H", *after], hidden_size=n, **attributes),
            helper.make_node("MatMul", ["H", "C"], ["out"]),
        ]
        inputs, outputs = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (["x", *states], ["out", *after])
        )
        weights = [numpy_helper.from_array(array, name) for name, array in constants.items()]
        graph = helper.make_graph(nodes, "frozen", inputs, outputs, weights)
        built = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(built.SerializeToString(), options)
        self.state = {name: np.zeros((1, 1, n), np.float32) for name in states}

    def run(self, X: np.ndarray, block: int) -> np.ndarray:
        answers = []
        for at in range(0, len(X), block):
            out, *after = self.session.run(None, {"x": X[at : at + block, None], **self.state})
            self.state = dict(zip(self.state, after, strict=True))
            answers.append(out)
        return np.concatenate(answers)
