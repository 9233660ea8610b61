"""Two ranks, of which the second finishes no episode and has a callback that stops the run."""

from mpi4py import MPI

from tests.deepq.runs import learn
from tests.envs import Counter
from tests.support import flat_weights

if __name__ == "__main__":
    rank = MPI.COMM_WORLD.rank
    env, callback = Counter([7, 1000][rank]), [None, lambda local, _: local["t"] == 66][rank]
    model = learn(env, 200, callback=callback, train_freq=4, print_freq=1, param_noise=True, checkpoint_path="best")
    ends = MPI.COMM_WORLD.allgather((len(env.actions), flat_weights(model).tolist()))
    assert ends[0] == ends[1] and ends[0][0] == 33
