"""One rank of a two-rank DDP job under torch.profiler. Rank 1 may be late in every step."""

import sys
import time

import torch
import torch.distributed as dist
from torch.profiler import profile, record_function, schedule

STEPS = 6
DELAY_S = 0.25


class Samples(torch.utils.data.Dataset):
    def __init__(self, delay_s):
        self.delay_s = delay_s

    def __len__(self):
        return 1000

    def __getitem__(self, index):
        time.sleep(self.delay_s)
        return torch.ones(8, 64)


def record(model, path, in_loader_s=0, in_range_s=0, untraced_s=0):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    batches = iter(torch.utils.data.DataLoader(Samples(in_loader_s)))
    with profile(schedule=schedule(wait=0, warmup=2, active=STEPS, repeat=1), record_shapes=True,
                 on_trace_ready=lambda done: done.export_chrome_trace(path)) as profiler:
        for _ in range(2 + STEPS):
            batch = next(batches)
            with record_function("augment"):
                time.sleep(in_range_s)
            time.sleep(untraced_s)
            model(batch).sum().backward()
            optimizer.step()
            profiler.step()


def main(rank, folder):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", init_method=f"file://{folder}/rendezvous", rank=rank,
                            world_size=2)
    layers = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(3)))
    model = torch.nn.parallel.DistributedDataParallel(layers, bucket_cap_mb=0.01)
    for place in ("in_loader", "in_range", "untraced"):
        record(model, f"{folder}/{place}/rank{rank}.json", **{f"{place}_s": DELAY_S * rank})
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
