"""The kinds of model, by their field. One that is no network, program or pipeline counts as one operator."""

from modelgate.core.tables import renamed

FIRST_KIND = 200
_PLAIN = (
    "classConfidenceThresholding=560 oneHotEncoder=600 imputer=601 featureVectorizer=602 dictVectorizer=603 scaler=604 "
    "categoricalMapping=606 normalizer=607 arrayFeatureExtractor=609 nonMaximumSuppression=610 identity=900"
)
# These run a network that comes with the system.
_BUILT_IN = "visionFeaturePrint=2002 soundAnalysisPreprocessing=2003 audioFeaturePrint=2006"
_TREES = "treeEnsembleRegressor=302 treeEnsembleClassifier=402"
# What these have learnt is not in tensors.
_HIDING = (
    "glmRegressor=300 supportVectorRegressor=301 bayesianProbitRegressor=304 "
    "glmClassifier=400 supportVectorClassifier=401 kNearestNeighborsClassifier=404 "
    "itemSimilarityRecommender=501 customModel=555 linkedModel=556 textClassifier=2000 wordTagger=2001 gazetteer=2004 "
    "wordEmbedding=2005 serializedModel=3000"
)
_CONTAINERS = (
    "pipelineClassifier=200 pipelineRegressor=201 pipeline=202 neuralNetworkRegressor=303 neuralNetworkClassifier=403 "
    "neuralNetwork=500 mlProgram=502"
)
# These have their class labels in the same two fields.
LABELLED = (
    *("neuralNetworkClassifier", "glmClassifier", "supportVectorClassifier", "treeEnsembleClassifier"),
    "nonMaximumSuppression",
)
PLAIN, BUILT_IN, TREES, HIDING = (tuple(renamed(table)) for table in (_PLAIN, _BUILT_IN, _TREES, _HIDING))
_ALL = f"{_PLAIN} {_BUILT_IN} {_TREES} {_HIDING} {_CONTAINERS}"
NAMES = {int(number): name for name, number in renamed(_ALL).items()}


def oldest_ios(specification: int) -> str:
    """Returns the oldest iOS that opens a specification version. Apple's numbers jump from 18 to 26."""
    return "11.2" if specification == 2 else str(max(specification + (9 if specification < 10 else 16), 11))
