import numpy as np

from tests.support import bools, fed, floats, ints, op, weights

X = floats(2, 3, 5)
ALIGNMENTS = ["LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"]
# Well conditioned, with zeros on the diagonal.
PIVOTING = weights(2, 4, 4) * (1 - np.eye(4, dtype="f")) + 4 * np.eye(4, dtype="f")[[1, 2, 3, 0]]
DEFINITE = PIVOTING @ PIVOTING.swapaxes(1, 2)
SINGULAR = np.float64([[1, 2, 3], [2, 4, 6], [0, 0, 1]])
NAN_ABOVE = np.where(np.tri(4), DEFINITE, np.nan)

CASES = [
    op("MatrixDiagPart", X.open()),
    op("MatrixDiagPartV2", X, [-1, 3], 9.0),
    op("MatrixDiagPartV3", X.open(), fed(-1), 9.0),
    *(op("MatrixDiagPartV3", X, [-2, 4], floats(), align) for align in ALIGNMENTS),
    op("MatrixDiag", ints(2, 3).open()),
    op("MatrixDiagV2", floats(2, 3), 1, 3, 5, 9.0),
    op("MatrixDiagV2", floats(2, 3, 4).open(0, 2), [-1, 1], -1, -1, 9.0),
    op("MatrixDiagV3", floats(3), fed(-2), -1, fed(4), 9.0),
    *(op("MatrixDiagV3", floats(2, 4, 3), [-1, 2], 3, 4, 9.0, align) for align in ALIGNMENTS),
    op("MatrixSetDiag", X, floats(2, 3)),
    op("MatrixSetDiagV2", X, floats(2, 2, 3), [2, 3]),
    op("MatrixSetDiagV3", X, floats(2, 4, 3), [-2, 1]),
    op("MatrixSetDiagV3", bools(3, 3), bools(2), 1),
    op("MatrixBandPart", fed(NAN_ABOVE), 1, 0),
    op("MatrixBandPart", X, -1, 2),
    op("MatrixBandPart", ints(2, 4, 3).open(), fed(1), fed(-1)).but(opset=11),
    op("Diag", floats(2, 3)),
    op("Diag", ints(3).open()).but(opset=11),
    op("DiagPart", floats(2, 3, 2, 3)),
    op("MatrixDeterminant", fed(PIVOTING).open(0)),
    op("MatrixDeterminant", floats(2, 5, 5, dtype=np.float64).open()),
    op("MatrixDeterminant", fed(SINGULAR)),
    op("LogMatrixDeterminant", floats(4, 3, 3)),
    op("LogMatrixDeterminant", fed(SINGULAR)),
    op("MatrixInverse", fed(PIVOTING).open(), adjoint=True),
    op("MatrixSolve", fed(PIVOTING), floats(2, 4, 3).open(2)),
    op("MatrixSolveLs", floats(2, 6, 3), floats(2, 6, 2), 0.0),
    op("MatrixSolveLs", floats(3, 5), floats(3, 1), 0.5),
    op("Qr", floats(2, 5, 3)),
    op("Qr", floats(5, 3, dtype=np.float64), full_matrices=True),
    op("Qr", floats(2, 3, 5).open()),
    op("Qr", fed([[0.0, 2, 1], [0, -3, 1], [0, 0, 4]])),
    op("Lu", fed(PIVOTING).open(0)).but(opset=5),
    op("Lu", floats(5, 5, dtype=np.float64).open(), output_idx_type=np.int64),
    op("Cholesky", fed(DEFINITE).open(0)),
    op("Cholesky", fed(NAN_ABOVE)),
    op("MatrixTriangularSolve", fed(NAN_ABOVE), floats(4, 2)),
    op("MatrixTriangularSolve", fed(NAN_ABOVE), floats(3, 1, 4, 2), adjoint=True),
    op("MatrixTriangularSolve", fed(DEFINITE).open(), floats(2, 4, 1), lower=False).but(opset=11),
    op("MatrixDiagPartV3", X, fed([-1, 2]), 9.0),
    op("MatrixDiagV3", floats(2, 3, 4), fed([-1, 1]), -1, -1, 9.0),
    op("MatrixSetDiagV3", X, floats(2, 3), fed([1, 1])),
    op("MatrixSetDiagV3", X, floats(2, 2, 3), fed([1, 2])),
]
