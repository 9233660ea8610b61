import dataclasses

from tests.sac.subject import SUBJECT as SAC

SUBJECT = dataclasses.replace(SAC, small=SAC.small | {"num_quantiles": 4, "dropped_quantiles": 1})
