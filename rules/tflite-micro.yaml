# For TFLite Micro: its operator set, static shapes and no hybrid kernels.
# Source: the runtime of the tflite-micro Python package, version 0.dev20261023182759.
version: 1
rules:
  # Firmware links only what its MicroMutableOpResolver adds: set this rule to that shorter list.
  allowed-ops:
    severity: error
    ops: [
      ABS, ADD, ADD_N, ARG_MAX, ARG_MIN, ASSIGN_VARIABLE, AVERAGE_POOL_2D, BATCH_MATMUL, BATCH_TO_SPACE_ND,
      BROADCAST_ARGS, BROADCAST_TO, CALL_ONCE, CAST, CEIL, CONCATENATION, CONV_2D, COS, CUMSUM, DEPTHWISE_CONV_2D,
      DEPTH_TO_SPACE, DEQUANTIZE, DIV, DYNAMIC_UPDATE_SLICE, ELU, EMBEDDING_LOOKUP, EQUAL, EXP, EXPAND_DIMS, FILL,
      FLOOR, FLOOR_DIV, FLOOR_MOD, FULLY_CONNECTED, GATHER, GATHER_ND, GREATER, GREATER_EQUAL, HARD_SWISH, IF,
      L2_NORMALIZATION, L2_POOL_2D, LEAKY_RELU, LESS, LESS_EQUAL, LOG, LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR, LOGISTIC,
      LOG_SOFTMAX, MAXIMUM, MAX_POOL_2D, MEAN, MINIMUM, MIRROR_PAD, MUL, NEG, NOT_EQUAL, PACK, PAD, PADV2, PRELU,
      QUANTIZE, READ_VARIABLE, REDUCE_ALL, REDUCE_MAX, REDUCE_MIN, RELU, RELU6, RESHAPE, RESIZE_BILINEAR,
      RESIZE_NEAREST_NEIGHBOR, REVERSE_V2, ROUND, RSQRT, SELECT_V2, SHAPE, SIN, SLICE, SOFTMAX, SPACE_TO_BATCH_ND,
      SPACE_TO_DEPTH, SPLIT, SPLIT_V, SQRT, SQUARE, SQUARED_DIFFERENCE, SQUEEZE, STRIDED_SLICE, SUB, SUM, SVDF, TANH,
      TRANSPOSE, TRANSPOSE_CONV, UNIDIRECTIONAL_SEQUENCE_LSTM, UNPACK, VAR_HANDLE, WHILE, ZEROS_LIKE,
      # The custom operators that it ships. ethos-u needs a build for that NPU.
      CIRCULAR_BUFFER, TFLM_DECODE, TFLite_Detection_PostProcess, ethos-u,
      SignalDelay, SignalEnergy, SignalFftAutoScale, SignalFilterBank, SignalFilterBankLog,
      SignalFilterBankSpectralSubtraction, SignalFilterBankSquareRoot, SignalFramer, SignalIrfft, SignalOverlapAdd,
      SignalPCAN, SignalRfft, SignalStacker, SignalWindow,
    ]
  # The list above covers these, for this runtime.
  custom-ops: off
  flex-ops: off

  # It runs a model at the sizes that the converter stored, which for a dynamic batch is 1.
  static-shapes: {severity: error, batch: any}

  # It has float kernels and integer kernels, but none that mixes the two.
  float-fallback: {severity: error, allow-weight-only: false, hybrid-only: true}

  # No float16 and no float64. Its kernels dropped uint8, which only QUANTIZE at the model's edges still takes.
  allowed-dtypes:
    severity: error
    weights: [float32, int4, int8, int16, int32, uint32, int64, uint64, bool]
    activations: [float32, int8, uint8, int16, int32, uint32, int64, uint64, bool]
