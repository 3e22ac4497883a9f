package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	broodv1 "github.com/brood-agents/brood/gen/brood/v1"
	"github.com/brood-agents/brood/internal/config"
	"github.com/brood-agents/brood/internal/refusal"
	"github.com/brood-agents/brood/internal/rights"
	"github.com/brood-agents/brood/internal/store"
	"github.com/brood-agents/brood/internal/validate"
)

const (
	// keyPrefix starts every key's secret, so that people and scanners can tell what it is.
	keyPrefix = "brood_key_"

	// The lives of the keys that an app key makes.
	usualUserKeyLife   = time.Hour
	longestUserKeyLife = 24 * time.Hour

	maxProjectBytes = 64
	projectLetters  = "abcdefghijklmnopqrstuvwxyz0123456789_-"
)

// IsKey reports whether a credential has the form of a key's secret.
func IsKey(credential string) bool { return strings.HasPrefix(credential, keyPrefix) }

// digestOf needs no salt or stretching, since a secret is 130 random bits.
func digestOf(secret string) []byte {
	digest := sha256.Sum256([]byte(secret))
	return digest[:]
}

// expiryOf is zero for a key that never expires.
func expiryOf(key *broodv1.Key) time.Time {
	if key.GetExpiresAt() == nil {
		return time.Time{}
	}
	return key.GetExpiresAt().AsTime()
}

// IsShortLived reports whether the caller has a key for one user that ends within a day, as a browser's does.
func (c *Caller) IsShortLived() bool {
	expiry := expiryOf(c.key())
	return c.UserID != "" && !expiry.IsZero() && time.Until(expiry) <= longestUserKeyLife
}

func invalid(format string, args ...any) error { return refusal.New(refusal.Invalid, format, args...) }

func forbidden(format string, args ...any) error {
	return refusal.New(refusal.Forbidden, format, args...)
}

// CreateKey makes a key on behalf of the context's caller, and returns it with its secret.
func (g *Gate) CreateKey(
	ctx context.Context, cfg *config.Config, req *broodv1.CreateKeyRequest,
) (*broodv1.CreateKeyResponse, error) {
	maker := From(ctx)
	described, err := maker.describeKey(cfg, req, time.Now())
	if err != nil {
		return nil, err
	}
	key := store.Key{Key: described}
	if described.GetUser() != "" {
		key.UserID, err = g.userForKey(ctx, described)
		if err != nil {
			return nil, err
		}
	}
	secret := keyPrefix + rand.Text()
	var limits store.KeyLimits
	if !maker.IsAdmin() {
		limits = store.KeyLimits{PerUser: cfg.Limits.User.Keys, PerProject: cfg.Limits.Project.Keys}
	}
	err = g.db.AddKey(ctx, key, digestOf(secret), maker.actor, limits)
	return &broodv1.CreateKeyResponse{Key: described, Secret: secret}, err
}

// RevokeKey ends a key that the context's caller can see. This router refuses it at once.
func (g *Gate) RevokeKey(ctx context.Context, id string) (*broodv1.Key, error) {
	key, err := g.db.RevokeKey(ctx, id, From(ctx).actor)
	if err == nil {
		g.admissions.doubt(id)
	}
	return key, err
}

// describeKey checks a request for a key, and fills in its defaults. The key can do no more than the caller.
func (c *Caller) describeKey(cfg *config.Config, req *broodv1.CreateKeyRequest, now time.Time) (*broodv1.Key, error) {
	project, err := c.ProjectNamed(req.GetProject())
	if err != nil {
		return nil, err
	}
	agents, err := c.agentsForKey(cfg, req.GetAgents())
	if err != nil {
		return nil, err
	}
	key := &broodv1.Key{
		Id:               newID(),
		Name:             strings.TrimSpace(req.GetName()),
		Role:             req.GetRole(),
		Project:          project,
		Agents:           agents,
		User:             req.GetUser(),
		DailyCostUsd:     req.GetDailyCostUsd(),
		UserDailyCostUsd: req.GetUserDailyCostUsd(),
		MakerIds:         c.keyIDs(),
	}
	err = checkKeyFields(key)
	if err != nil {
		return nil, err
	}
	if !c.IsAdmin() && (key.GetUser() == "" || key.GetRole() != App && key.GetRole() != Viewer) {
		return nil, forbidden("an app key can make only keys with a user, and with the role app or viewer")
	}
	err = checkKeyRole(key)
	if err != nil {
		return nil, err
	}
	key.ExpiresAt, err = c.expiryForKey(req, now)
	return key, err
}

// ProjectNamed returns the project that a request names, or the caller's if it names none.
func (c *Caller) ProjectNamed(name string) (string, error) {
	switch {
	case name == "" || name == c.Project:
		return c.Project, nil
	case !c.IsAdmin():
		return "", refusal.New(refusal.NotFound, "this key has only the project %s", c.Project)
	case len(name) > maxProjectBytes || strings.Trim(name, projectLetters) != "":
		return "", invalid("a project's name is made of up to %d of a-z, 0-9, _ and -", maxProjectBytes)
	default:
		return name, nil
	}
}

func (c *Caller) agentsForKey(cfg *config.Config, names []string) ([]string, error) {
	if len(names) == 0 {
		return c.key().GetAgents(), nil
	}
	var ids []string
	for _, name := range names {
		agent, err := c.Agent(cfg, name)
		if err != nil {
			return nil, err
		}
		if agent == nil {
			return nil, invalid("agents holds an empty name")
		}
		if !slices.Contains(ids, agent.ID) {
			ids = append(ids, agent.ID)
		}
	}
	return ids, nil
}

func checkKeyFields(key *broodv1.Key) error {
	isLimit := func(usd float64) bool { return usd >= 0 && !math.IsInf(usd, 1) }
	switch {
	case key.GetName() == "":
		return invalid("a key needs a name")
	case !slices.Contains([]broodv1.KeyRole{Viewer, App, Approver, Admin}, key.GetRole()):
		return invalid("role must be KEY_ROLE_VIEWER, KEY_ROLE_APP, KEY_ROLE_APPROVER or KEY_ROLE_ADMIN")
	case !isLimit(key.GetDailyCostUsd()) || !isLimit(key.GetUserDailyCostUsd()):
		return invalid("a daily cost must be a number, and not negative")
	}
	err := validate.Key("name", key.GetName())
	if err != nil {
		return err
	}
	return validate.Key("user", key.GetUser())
}

// checkKeyRole refuses the limits that would mean nothing for a role.
func checkKeyRole(key *broodv1.Key) error {
	inDefault := key.GetProject() == rights.DefaultProject
	hasBudget := key.GetDailyCostUsd() > 0 || key.GetUserDailyCostUsd() > 0
	switch role := key.GetRole(); {
	case role == Admin && (!inDefault || len(key.GetAgents()) > 0 || key.GetUser() != ""):
		return invalid("an admin key can do everything, so it takes no project, agent or user")
	case role == App && inDefault:
		return invalid("an app key needs a project of its own, since default is the operator's")
	case role != App && role != Admin && hasBudget:
		return invalid("only an app or admin key starts work, so only those take a daily cost")
	default:
		return nil
	}
}

// expiryForKey returns nil for never. A key does not outlive its maker.
func (c *Caller) expiryForKey(req *broodv1.CreateKeyRequest, now time.Time) (*timestamppb.Timestamp, error) {
	life := req.GetExpiresIn().AsDuration()
	if req.GetExpiresIn() != nil && life <= 0 {
		return nil, invalid("expiresIn must be above zero")
	}
	if !c.IsAdmin() {
		life = cmp.Or(life, usualUserKeyLife)
		if life > longestUserKeyLife {
			return nil, forbidden("a key that an app key makes can last at most 24 hours")
		}
	}
	makerExpiry := expiryOf(c.key())
	if life == 0 || !makerExpiry.IsZero() && now.Add(life).After(makerExpiry) {
		return c.key().GetExpiresAt(), nil
	}
	return timestamppb.New(now.Add(life).Truncate(time.Millisecond)), nil
}
