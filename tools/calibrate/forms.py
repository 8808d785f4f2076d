"""Lists the instruction forms of accy's kernels that no third-party kernel ran."""

from context import Context, SkippedError


def read_forms(context: Context, stage: str, only_run: bool = True) -> set[str]:
    if not context.forms_file(stage).exists():
        raise SkippedError(f"the stage {stage} has not run")
    rows = [line.split() for line in context.forms_file(stage).read_text().splitlines()]
    return {form for status, form in rows if status == "ran" or not only_run}


def run(context: Context) -> bool:
    ours = read_forms(context, "schedules", only_run=False)
    theirs = {form for stage in ["cub", "cutlass", "triton"] for form in read_forms(context, stage)}
    context.must_run([context.build / "bin/gpusim_test", "--gtest_filter=Instructions.*"])
    tested = read_forms(context, "forms")
    alone = sorted(ours - theirs)
    print(f"accy's kernels have {len(ours)} forms; no third-party kernel ran {len(alone)}:")
    for form in alone:
        print(f"  {form:<48}{'unit test' if form in tested else 'NO UNIT TEST'}")
    return tested.issuperset(alone)
