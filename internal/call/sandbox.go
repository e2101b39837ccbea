package call

import (
	"context"
	"path/filepath"
	"slices"

	"loopty/internal/config"
	"loopty/internal/project"
	"loopty/internal/roster"
	"loopty/internal/sandbox"
)

// Confine turns the sandbox on until lift is called, if the settings ask for it. One that does not work is an error.
func Confine(ctx context.Context, p project.Project, s *config.Loop) (lift func(), err error) {
	if !s.Sandbox {
		return func() {}, nil
	}

	policy, err := policyFor(p, s)
	if err != nil {
		return nil, err
	}
	return sandbox.Confine(ctx, policy)
}

// policyFor says what the sandbox of a run allows.
func policyFor(p project.Project, s *config.Loop) (sandbox.Policy, error) {
	run := p.Run(s.Branch)
	policy := sandbox.Policy{Tree: p.Git().Root, Record: p.File(), TempPrefix: run.TempPrefix()}
	if p.Repo != nil {
		policy.ReadOnly = []string{p.Repo.Root, p.Repo.GitDir, p.Repo.CommonDir}
	}
	if p.Repo != nil && s.Worktree {
		worktree, err := p.WorktreeFor(run, s.WorktreeDir)
		if err != nil {
			return sandbox.Policy{}, err
		}

		policy.Tree = worktree
		policy.Record = filepath.Join(worktree, p.Relative(p.File()))
		policy.ReadOnly = append(policy.ReadOnly, filepath.Dir(worktree)) // Other runs work there.
	}

	words := slices.Concat(s.RoleModel, s.RoleAgent, s.Fallback, s.Args, []string{s.Name, s.Model})
	inProject := func(name string) string { return filepath.Join(p.Dir, name) }
	for _, m := range roster.New(s).All() {
		state, logins := m.CLI.Needs(inProject, words...)
		policy.State = append(policy.State, state...)
		policy.Logins = append(policy.Logins, logins...)
	}

	var err error
	policy.Writable, err = sandbox.Named(s.Writable, p.Dir)
	return policy, err
}
