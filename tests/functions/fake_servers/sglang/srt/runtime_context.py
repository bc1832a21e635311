from unittest.mock import Mock

get_context = get_parallel = Mock()
