from typing import Annotated

import typer

from sim.cli import options


def command(
    ctx: typer.Context,
    scenarios: options.Scenarios,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Show every test, not only those that did not hold.")
    ] = False,
    concurrency: options.Concurrency = None,
    workers: options.Workers = None,
    ray: options.Ray = None,
    as_json: options.AsJson = False,
) -> None:
    """Prove that scenarios can pass and can fail.

    The reference must pass, each spoiled copy of it must fail, and each fault must fire. No model is called.

    Exits with 0 if all are proved, 1 if one is weak, 2 for bad input, and 3 if episodes broke.

    Example: sim check TIMER-001 -v
    """
    settings = options.settings(ctx, start_worker=True)
    from sim.report.proof import print_proof, print_total, proof_document
    from sim.search.proof import exit_status
    from sim.search.prove import prove

    with options.output(as_json) as show:
        proofs = prove(scenarios, lambda proof: print_proof(show.console, proof, verbose=verbose), **settings)
        show.result(proofs, proof_document, print_total)
    raise typer.Exit(exit_status(proofs))
