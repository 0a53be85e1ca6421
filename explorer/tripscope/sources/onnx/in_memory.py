"""Models that are made from onnx-ir's form, with no file: those that PyTorch exports, and converted ones."""

from collections.abc import Callable

from tripscope.model.exported import Exported
from tripscope.model.model import Model
from tripscope.report.tables import Tables
from tripscope.sources.onnx.graphs import Malformed
from tripscope.sources.onnx.imported import ImportedOnnx, Provenance
from tripscope.sources.onnx.inputs import ByInput, Given
from tripscope.sources.onnx.ir_form import source_of
from tripscope.sources.onnx.model import OnnxModel
from tripscope_core.base.collector import no_full_collections
from tripscope_core.base.errors import TripyException
from tripscope_core.network.definition import Options
from tripscope_core.trace.inputs import Info


def import_ir(exported: Exported, name: str, tables: Tables, options: Options, given: Given) -> ImportedOnnx:
    """Neither changes nor keeps the model.

    Weights are copied once, into a file that the builder maps. Those that lie in such a file already are not.
    """
    try:
        with no_full_collections():
            return ImportedOnnx(source_of(exported.model), name, Provenance(tables, exported.origins), options, given)
    except Malformed as error:
        raise TripyException(f"The ONNX form of {name} cannot be used: {error}.") from None


def derived_model(
    exported: Exported,
    like: Model,
    examples: ByInput = None,
    widen: Callable[[list[Info]], list[Info]] = lambda infos: infos,
) -> OnnxModel:
    """A model with the same inputs, in the same order, as the one that it was made from. Their dtypes may differ.

    It has that model's name, bounds, options, source files and origins, and by default its examples. `widen` may
    change the bounds.
    """
    compilation, tables = like.compilation(), like.tables.copy_of_origins()
    given = Given(
        shapes=widen([op.attrs["info"] for op in compilation.network().inputs]),
        examples=like.examples.arrays if examples is None else examples,
        relations=like.imported().users_relations if isinstance(like, OnnxModel) else (),
        admitted=widen(list(like.examples.infos.values())),
    )
    imported = import_ir(exported, like.name, tables, compilation.options, given)
    model = OnnxModel(like.name, tables, imported.examples, lambda: imported)
    model.files, model.submodules = list(like.files), like.submodules
    return model
