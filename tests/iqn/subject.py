from tests.distributional.runs import make_subject

SUBJECT = make_subject(num_quantiles=8, num_target_quantiles=6, num_action_quantiles=16, num_cosines=4)
