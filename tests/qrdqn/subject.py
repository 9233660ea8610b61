from tests.distributional.runs import make_subject

SUBJECT = make_subject(num_quantiles=8)
