"""Makes the network of a model in this process, once a child process has shown that to be safe."""

import onnx

from tripscope.sources.onnx.blueprint import OnnxBlueprint, OnnxNetwork
from tripscope.sources.onnx.gaps import gaps_in, with_stand_ins
from tripscope.sources.onnx.inference import infer_safely
from tripscope.sources.onnx.outline import Outline
from tripscope.sources.onnx.parser import Refusal
from tripscope.sources.onnx.stored import StoredWeights
from tripscope.sources.onnx.trial import try_parser
from tripscope_core.base.errors import TripyException
from tripscope_core.base.once import Once
from tripscope_core.base.origins import NO_STACK
from tripscope_core.building.compilation import Compilation
from tripscope_core.cuda.bindings import is_rtx
from tripscope_core.network.definition import Options


class OnnxCompilation(Compilation):
    """Its build may start at once. Its own network waits until the model has proved safe to parse."""

    def __init__(self, blueprint: OnnxBlueprint, options: Options, outline: Outline, weights: StoredWeights) -> None:
        super().__init__(blueprint, options, NO_STACK)
        self._onnx, self._outline, self._weights = blueprint, outline, weights
        self._inferred = Once[dict[str, onnx.TypeProto]]()
        self.has_gaps = bool(gaps_in(outline))
        #: All that the parser has refused. If there is a network all the same, that has stand-ins for them.
        self.refusals: list[Refusal] = []
        #: Why no engine may be built, if there is a reason.
        self.obstacle: TripyException | None = None

    def inferred(self) -> dict[str, onnx.TypeProto]:
        """The types of the model's values, by ONNX's own inference."""
        return self._inferred.get(lambda: infer_safely(self._onnx.model))

    def check_buildable(self) -> None:
        if self.obstacle:
            raise self.obstacle.with_traceback(None)

    def _make_network(self) -> OnnxNetwork:
        try:
            blueprint = self._onnx
            if is_rtx() and self.has_gaps:
                blueprint = with_stand_ins(blueprint, self._outline, self.inferred())
            refusals = [
                node.refusal._replace(node=index) for index, node in enumerate(self._outline.nodes) if node.refusal
            ]
            if not (self.build and self.build.made_network()):  # a builder that has parsed it spares us a trial
                refusals += try_parser(blueprint)
            self.refusals = refusals + [Refusal(index, "missing plugin") for index in blueprint.stand_ins]
            if refusals:
                raise TripyException("NVIDIA's parser refused this model.", NO_STACK)
            return blueprint.network()
        except OSError as error:
            raise TripyException(f"NVIDIA's parser could not be run: {error.strerror}.", NO_STACK) from None
        finally:
            self._weights.release()

    def network(self) -> OnnxNetwork:
        network = super().network()
        assert isinstance(network, OnnxNetwork)
        return network
