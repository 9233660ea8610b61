from tests.distributional.runs import make_subject

SUBJECT = make_subject(v_min=0, v_max=10, num_atoms=11)
