-- The views that users query. `stored_*` holds every row ever written; `current_*` names the keys that count today.

create macro dollars(prompt_tokens, completion_tokens, input_price, output_price) as
    (prompt_tokens * input_price + completion_tokens * output_price) / 1e6;

create view tasks as
select distinct on (task_key) c.task_id, category, phase, grader, prompt, gold, origin, task_key, prompt_key
from stored_tasks join current_tasks c using (task_key);

create table task_kinds as select task_key, prompt_key, task_id, category, phase from tasks;

create view whole_runs as
select m.model, s.strategy, t.task_id, budget, seed,
    r.* exclude (model, strategy, task_id, budget, seed, run_key, sweep_id, setup_key, strategy_key, task_key, finished_at),
    completion_tokens + prompt_tokens as total_tokens,
    dollars(prompt_tokens, completion_tokens, input_price, output_price) as dollars,
    category, phase, family, run_key
from stored_runs r
join current_models m using (setup_key)
join current_strategies s using (strategy_key)
join task_kinds t using (task_key)
where {seed_in_grid} and {budget_in_grid}
{one_row_per_run};

create view runs as select * exclude (votes, rounds, steps) from whole_runs;

create view run_details as select run_key, votes, rounds, steps from whole_runs;

create view steps as
select run_key, generate_subscripts(steps, 1) - 1 as step, unnest(steps, max_depth := 2) from whole_runs;

create view calls as
select coalesce(m.model, c.model) as model, c.* exclude (model),
    dollars(prompt_tokens, completion_tokens, input_price, output_price) as dollars,
    m.model is not null and (label = 'probe' or prompt_key in (select prompt_key from task_kinds)) as is_current
from stored_calls c
left join (select distinct on (model_key) model_key, model from current_models) m using (model_key)
left join prices using (model_key);

create view draws as
with longest as (
    from stored_draws semi join current_models using (setup_key)
    where {seed_in_grid}
    qualify 1 = row_number() over (partition by setup_key, task_key, seed order by cap desc nulls first, len(draws) desc)
), flat as (
    select setup_key, task_key, seed, generate_subscripts(draws, 1) - 1 as position, cap, unnest(draws, max_depth := 2)
    from longest
)
select model, task_id, category, phase, flat.* exclude (setup_key, task_key),
    completion_tokens + prompt_tokens as total_tokens,
    dollars(prompt_tokens, completion_tokens, input_price, output_price) as dollars
from flat join current_models using (setup_key) join task_kinds using (task_key);
