"""What is commonly said about DETR's matching."""

from detspec.reference import matching as reference
from detspec.spec.core.claims import Claim

CLAIMS = (
    Claim(
        "DETR-1",
        "A fixed number of queries is matched one to one with objects, at the least total cost.",
        reference.assignment,
        "If the objects outnumber the queries, some get none. Several matches may cost the least.",
    ),
    Claim(
        "DETR-2",
        "The cost rewards the probability of the right class, and punishes the distance of boxes.",
        reference.detr_cost,
        "In DETR it is -p + 5 L1 - 2 GIoU, with p itself and not its logarithm.",
    ),
    Claim(
        "DETR-3",
        'The objects are padded with "no object", which the queries left over learn to predict.',
        reference.padded_assignment,
        'Libraries solve the matrix without padding. That is the same only if "no object" costs '
        "every query the same.",
    ),
    Claim(
        "DETR-4",
        "The Hungarian algorithm finds the match in a time that is cubic in the number of queries.",
        reference.hungarian,
    ),
)
