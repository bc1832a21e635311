from collections import namedtuple

MoeRunnerConfig = namedtuple("MoeRunnerConfig", "num_experts num_local_experts inplace")
