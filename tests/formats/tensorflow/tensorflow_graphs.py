"""Graphs for the TensorFlow operators that need one another: handles, and what is encoded and decoded.

Each takes a draw, TensorFlow 1's API, and a function that makes a placeholder for an array.
"""

import contextlib
from functools import partial

import numpy as np


def reference_variables(d, tf, fed):
    for kind in "Add Div Max Min Mul Sub Update NdAdd NdSub NdMax NdMin NdUpdate".split():
        variable = tf.assign(tf.raw_ops.VariableV2(shape=d.shape, dtype="float32"), fed(d.x))
        places = [[0]] if kind.startswith("Nd") else [0]
        getattr(tf.raw_ops, f"Scatter{kind}")(ref=variable, indices=places, updates=d.x[:1])
    tf.assign_sub(tf.assign_add(tf.raw_ops.RefIdentity(input=variable), d.x), d.x)
    tf.raw_ops.IsVariableInitialized(ref=variable)
    tf.raw_ops.StridedSliceAssign(ref=variable, begin=[0], end=[1], strides=[1], value=d.x[:1])


def resource_variables(d, tf, fed):
    handle = tf.raw_ops.VarHandleOp(dtype="float32", shape=[d.a, *d.shape])
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=fed(d.floats(d.a, *d.shape)))]):
        tf.raw_ops.ReadVariableOp(resource=handle, dtype="float32")
        tf.raw_ops.VariableShape(input=handle)
        tf.raw_ops.VarIsInitializedOp(resource=handle)
        tf.raw_ops.ResourceGather(resource=handle, indices=d.indices(1, d.a, d.b), dtype="float32", batch_dims=+d.yes)
        tf.raw_ops.ResourceGatherNd(resource=handle, indices=d.indices(1, d.b, 2), dtype="float32")


def counters(d, tf, fed):
    handle = tf.raw_ops.VarHandleOp(dtype="int32", shape=[])
    with tf.control_dependencies([tf.raw_ops.AssignVariableOp(resource=handle, value=0)]):
        tf.raw_ops.ResourceCountUpTo(resource=handle, limit=d.a, T="int32")


def temporary_variables(d, tf, fed):
    variable = tf.raw_ops.TemporaryVariable(shape=d.shape, dtype="float32", var_name="spare")
    assigned = tf.assign(variable, fed(d.x))
    tf.raw_ops.DestroyTemporaryVariable(ref=assigned, var_name="spare")
    # These refer to memory that the run frees.
    for reference in (variable, assigned):
        reference.graph.prevent_fetching(reference.op)


def host_constants(d, tf, fed):
    value = tf.AttrValue(tensor=tf.make_tensor_proto(d.shape))
    attributes = {"value": value, "dtype": tf.AttrValue(type=value.tensor.dtype)}
    (shape,) = tf.get_default_graph().create_op("HostConst", [], [tf.int32], attrs=attributes).outputs
    tf.reshape(fed(d.x.ravel()), shape)


def checkpoints(d, tf, fed):
    """Each is read whole, and as a slice."""
    whole = " ".join(map(str, d.shape))
    cuts = ":".join(d.pick("-", f"0,{d.number(1, size)}") for size in d.shape)
    ops, x = tf.raw_ops, fed(d.x)
    with tf.control_dependencies([ops.SaveV2(prefix="new", tensor_names=["x"], shape_and_slices=[""], tensors=[x])]):
        ops.RestoreV2(
            prefix="new", tensor_names=["x"] * 2, shape_and_slices=["", f"{whole} {cuts}"], dtypes=[x.dtype] * 2
        )
    with tf.control_dependencies([ops.Save(filename="old", tensor_names=["x"], data=[x])]):
        for part in ("", f"{whole} {cuts}"):
            ops.RestoreSlice(file_pattern="old", tensor_name="x", shape_and_slice=part, dt=x.dtype)


@contextlib.contextmanager
def as_edges(tf):
    """Has branches and loops written as edges of the graph, not as functions."""
    tf.disable_control_flow_v2()
    try:
        yield
    finally:
        tf.enable_control_flow_v2()


def branches(d, tf, fed):
    x, variable = fed(d.x), tf.assign(tf.raw_ops.VariableV2(shape=d.shape, dtype="float32"), d.x)
    with as_edges(tf):
        tf.cond(fed(np.array(d.yes)), lambda: -x, lambda: tf.assign_add(variable, x))


def loops(d, tf, fed):
    x, variable = fed(d.x), tf.assign(tf.raw_ops.VariableV2(shape=d.shape, dtype="float32"), d.x)
    with as_edges(tf):
        tf.while_loop(lambda at, _: at < d.a, lambda at, y: (at + 1, y * x), (0, x))
        tf.while_loop(lambda at, _: at < d.a, lambda at, y: (at + 1, tf.raw_ops.RefIdentity(input=y)), (0, variable))


def lists(d, tf, fed):
    ops, x, element = tf.raw_ops, fed(d.floats(d.a, *d.shape)), tf.constant(d.shape)
    typed = {"element_dtype": "float32", "element_shape": element}
    made, reserved = (
        ops.TensorListFromTensor(tensor=x, element_shape=element),
        ops.TensorListReserve(num_elements=d.b, **typed),
    )
    pushed = ops.TensorListPushBack(input_handle=ops.EmptyTensorList(max_num_elements=-1, **typed), tensor=d.x)
    for handle in (
        made,
        pushed,
        ops.TensorListSetItem(input_handle=reserved, index=0, item=d.x),
        ops.TensorListSetItem(input_handle=reserved, index=5, item=d.x, resize_if_index_out_of_bounds=True),
        ops.TensorListResize(input_handle=made, size=d.c),
        ops.TensorListScatterIntoExistingList(input_handle=made, tensor=x[:1], indices=[d.c]),
        ops.TensorListPopBack(input_handle=made, **typed)[0],
    ):
        ops.TensorListStack(input_handle=handle, **typed)
    ops.TensorListLength(input_handle=made), ops.TensorListElementShape(input_handle=made, shape_type="int32")
    ops.TensorListGetItem(input_handle=made, index=0, **typed)
    ops.TensorListGather(input_handle=made, indices=[0] * d.c, **typed)


def tensor_arrays(d, tf, fed):
    x = fed(d.floats(d.a, *d.shape))
    ops, places = tf.raw_ops, [*range(d.a)]
    for fill in (
        partial(ops.TensorArrayScatterV3, indices=places, value=x),
        partial(ops.TensorArrayWriteV3, index=0, value=x),
    ):
        handle, flow = ops.TensorArrayV3(size=len(places), dtype="float32", clear_after_read=False)
        filled = {"handle": handle, "flow_in": fill(handle=handle, flow_in=flow)}
        ops.TensorArrayGatherV3(indices=[0] * d.b, dtype="float32", **filled), ops.TensorArraySizeV3(**filled)
        ops.TensorArrayReadV3(index=0, dtype="float32", **filled)


def joined_tensor_arrays(d, tf, fed):
    x = fed(d.floats(d.a, *d.shape))
    with as_edges(tf):
        tf.TensorArray("float32", d.a).unstack(x).concat()
        tf.gradients(tf.TensorArray("float32", d.a, element_shape=d.shape).unstack(x).concat(), x)
        tf.map_fn(tf.negative, x)


def stacks(d, tf, fed):
    tf.raw_ops.StackPushV2(handle=tf.raw_ops.StackV2(max_size=1, elem_type="float32"), elem=fed(d.x))


def retired_tensor_arrays(d, tf, fed):
    tf.import_graph_def(tf.GraphDef(versions={"producer": 15}))
    handle = tf.raw_ops.TensorArray(size=d.a, dtype="float32")
    tf.raw_ops.TensorArrayGrad(handle=handle, flow_in=0.0, source="gradients")


def queues(d, tf, fed):
    shapes = {"dtypes": ["float32"] * 2, "shapes": [d.shape, []]}
    for queue in (
        tf.FIFOQueue(99, **shapes),
        tf.PaddingFIFOQueue(99, **shapes),
        tf.RandomShuffleQueue(99, 0, **shapes),
    ):
        with tf.control_dependencies([queue.enqueue_many([fed(d.floats(9, *d.shape)), d.floats(9)])]):
            queue.dequeue(), queue.dequeue_many(d.a), queue.dequeue_up_to(d.b), queue.size(), queue.is_closed()


def tables(d, tf, fed):
    keys, types = fed(d.integers(d.b, dtype="int64")), {"key_dtype": "int64", "value_dtype": "float32"}
    for table, default in (
        (tf.raw_ops.MutableHashTableV2(**types), 0.0),
        (tf.raw_ops.MutableHashTableOfTensorsV2(value_shape=[d.a], **types), d.floats(d.a)),
        (
            tf.raw_ops.MutableDenseHashTableV2(empty_key=np.int64(0), deleted_key=np.int64(9), value_dtype="float32"),
            0.0,
        ),
    ):
        tf.raw_ops.LookupTableFindV2(table_handle=table, keys=keys, default_value=default)
        tf.raw_ops.LookupTableSizeV2(table_handle=table)
    table = tf.raw_ops.MutableHashTable(**types)
    tf.raw_ops.LookupTableFind(table_handle=table, keys=keys, default_value=0.0)
    tf.raw_ops.LookupTableSize(table_handle=table)


def optionals(d, tf, fed):
    optional = tf.experimental.Optional.from_value(fed(d.x))
    optional.has_value(), optional.get_value()


def codecs(d, tf, fed):
    image, channels = fed(d.image(3)[0].astype("uint8")), d.pick(0, 1, 3)
    jpeg, png = tf.io.encode_jpeg(image), tf.raw_ops.EncodePng(image=image)
    tf.io.decode_jpeg(jpeg, channels), tf.io.decode_png(png, channels), tf.io.extract_jpeg_shape(jpeg)
    tf.io.decode_and_crop_jpeg(jpeg, [0, 0, d.a, d.b], channels)
    tf.raw_ops.DecodeImage(contents=png, channels=channels, expand_animations=d.yes)
    tf.audio.decode_wav(tf.audio.encode_wav(d.floats(d.a, d.b), 8000), d.pick(-1, 2), d.pick(-1, 5))


def examples(d, tf, fed):
    io, batch = tf.io, fed(np.full(d.a, b"", object))
    features = {"dense": io.FixedLenFeature(d.shape, "float32", d.x), "sparse": io.VarLenFeature("int64")}
    ragged = {"ragged": io.RaggedFeature("float32")}
    io.parse_example(batch, features | ragged), io.parse_single_example(batch[0], features | ragged)
    steps = {
        "steps": io.FixedLenSequenceFeature(d.shape, "float32", allow_missing=True),
        "each": io.VarLenFeature("int64"),
    }
    io.parse_sequence_example(batch, features, steps), io.parse_single_sequence_example(batch[0], features, steps)
    dense = {"dense_defaults": [d.x], "dense_shapes": [d.shape], "dense_keys": ["a"], "sparse_keys": ["b"]}
    tf.raw_ops.ParseExample(serialized=batch, names=[], sparse_types=["int64"], **dense)
    tf.raw_ops.ParseSingleExample(serialized=batch[0], num_sparse=1, sparse_types=["int64"], **dense)


def sequence_examples(d, tf, fed):
    batch = fed(np.full(d.a, b"", object))
    keys = {"context_sparse": "a", "context_dense": "b", "feature_list_sparse": "c", "feature_list_dense": "d"}
    options = {f"{name}_keys": [key] for name, key in keys.items()}
    options |= {f"{name}_types": ["int64"] for name in keys if name != "context_dense"}
    options |= {"context_dense_shapes": [d.shape], "feature_list_dense_shapes": [[d.b, d.c]]}
    options |= {"context_dense_defaults": [d.x], "feature_list_dense_missing_assumed_empty": ["d"]}
    tf.raw_ops.ParseSingleSequenceExample(serialized=batch[0], debug_name="", **options)
    tf.raw_ops.ParseSequenceExample(serialized=batch, debug_name=[], **options, **{f"N{name}": 1 for name in keys})


def sparse_tensors(d, tf, fed):
    sparse = tf.sparse.from_dense(fed(d.integers(d.a, d.b, dtype="int64")))
    values = fed(d.floats(d.a * d.b))
    floats = sparse.with_values(values)
    results = (
        tf.sparse.add(floats, floats),
        tf.sparse.slice(floats, [0, 0], [1, 1]),
        tf.sparse.fill_empty_rows(floats, 0.0)[0],
    )
    tf.gradients([each.values for each in results], values)
    tf.sparse.cross([sparse] * 2), tf.sparse.cross_hashed([sparse] * 2)
    tf.io.deserialize_many_sparse(tf.io.serialize_many_sparse(sparse), "int64")
    tf.raw_ops.DeserializeSparse(serialized_sparse=tf.io.serialize_sparse(sparse), dtype="int64")
    parts = {"sparse_indices": sparse.indices, "sparse_values": sparse.values, "sparse_shape": sparse.dense_shape}
    handles = tf.raw_ops.AddManySparseToTensorsMap(**parts, shared_name="rows")
    tf.raw_ops.TakeManySparseFromTensorsMap(sparse_handles=handles, dtype="int64", shared_name="rows")


GRAPHS = (
    *(reference_variables, resource_variables, lists, tensor_arrays, queues, tables, optionals),
    *(counters, temporary_variables, host_constants, checkpoints, branches, loops, stacks),
    *(joined_tensor_arrays, retired_tensor_arrays, codecs, examples, sequence_examples, sparse_tensors),
)
